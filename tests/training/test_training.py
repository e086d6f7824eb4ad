import csv
from pathlib import Path

import keras
import numpy as np
import pytest
from conftest import db, tiny_unet
from PIL import Image

import kdenoise
from kdenoise.datasets import image_set
from kdenoise.noise.kinds import KINDS
from kdenoise.objectives.muon import orthogonalize
from kdenoise.tasks import training as run
from kdenoise.training import checkpoint

QUICK = {"patch_size": 16, "batch_size": 2, "verbose": False}


@pytest.fixture
def short_rounds(monkeypatch):
    monkeypatch.setattr(run, "_ROUND_STEPS", (2, 2))


def test_an_epoch_shows_each_image_once_with_new_noise():
    faces = np.arange(6, dtype=np.uint8)[:, None, None] * np.full((8, 8), 40, np.uint8)
    data = kdenoise.supervised_dataset(faces, "gaussian:5", patch_size=8, batch_size=2)
    noisy, clean = map(np.concatenate, zip(*data, strict=True))
    assert sorted(np.rint(255 * clean[:, 0, 0, 0])) == [0, 40, 80, 120, 160, 200]
    np.testing.assert_array_equal(data[0][0], noisy[:2])
    data.on_epoch_end()
    assert not np.array_equal(data[0][0], noisy[:2])


def test_pairs_stay_aligned_and_share_the_noisy_images_range(gray):
    clean = gray.astype(np.uint16) + 30000
    data = kdenoise.supervised_dataset(
        clean, noisy=clean + 7, patch_size=32, augment=True, adaptive=True
    )
    noisy, target = data[0]
    assert 0.3 < noisy.max() < 1.2
    np.testing.assert_allclose(
        noisy - target, 7 / np.ptp(np.percentile(gray, (0.5, 99.5))), rtol=0.03
    )


def test_channels_follow_the_data(gray, color):
    def channels(images, **options):
        return kdenoise.supervised_dataset(images, "camera", patch_size=16, **options)[0][0].shape[
            -1
        ]

    assert channels([color, color[:50], gray]) == 3
    assert channels([np.dstack([gray] * 3)]) == channels(color, channels=1) == 1


def test_images_beyond_memory_give_the_same_batches(gray, color, monkeypatch):
    images = [gray, color[:33, :35], gray[:50].astype(np.uint16), np.stack([gray / 255] * 2)]
    in_memory = kdenoise.supervised_dataset(images, "gaussian", patch_size=16)
    monkeypatch.setattr(image_set, "_IN_MEMORY", gray.nbytes)
    mapped = kdenoise.supervised_dataset(images, "gaussian", patch_size=16)
    assert not mapped.images.stacks[-1].pixels.flags.writeable
    np.testing.assert_equal(mapped[0], in_memory[0])


@pytest.mark.parametrize("shape", [(72, 16), (16, 40)])
def test_muon_orthogonalizes(shape):
    matrix = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    u, _, vt = np.linalg.svd(matrix, full_matrices=False)
    inner = u.T @ np.array(orthogonalize(keras.ops.array(matrix))) @ vt.T
    np.testing.assert_allclose(inner, np.eye(16), atol=0.35)
    np.testing.assert_allclose(inner, np.diag(np.diag(inner)), atol=1e-3)


def test_muon_is_stable_with_the_precision_of_tf32(monkeypatch):
    def rounded(x):
        return ((np.array(x).view(np.int32) + 0x1000) & ~0x1FFF).view(np.float32)

    monkeypatch.setattr(keras.ops, "matmul", lambda a, b: keras.ops.array(rounded(a) @ rounded(b)))
    rng = np.random.default_rng(0)
    u, _, vt = np.linalg.svd(rng.normal(size=(432, 96)), full_matrices=False)
    for decay in (1, 2, 4):  # real updates have a few large singular values, and many tiny ones
        matrix = np.float32(u * np.arange(1.0, 97) ** -decay @ vt)
        assert np.linalg.norm(orthogonalize(keras.ops.array(matrix)), 2) < 1.3


def test_plain_fit_with_our_dataset_optimizer_loss_and_pictures(gray, noisy_gray):
    model = tiny_unet()
    model.compile(kdenoise.Muon(), kdenoise.log_mse)
    pictures = kdenoise.ProgressPictures(noisy_gray, gray, folder="pictures")
    data = kdenoise.supervised_dataset(gray, "gaussian:20", patch_size=32, steps=60)
    model.fit(data, epochs=2, verbose=0, callbacks=[pictures])
    assert db(gray, kdenoise.denoise(noisy_gray, model)) > db(gray, noisy_gray) + 4
    assert sorted(path.name for path in Path("pictures").iterdir()) == [
        "epoch_001.png",
        "epoch_002.png",
    ]


def test_a_run_writes_its_model_and_history(gray, short_rounds):
    options = {"clean": gray, "validation": gray[:40], "output": "m.keras", **QUICK}
    model = kdenoise.train("sep_ae", recipe="paper", epochs=1, **options | {"batch_size": 25})
    np.testing.assert_equal(kdenoise.load("m.keras").get_weights(), model.get_weights())
    rows = list(csv.DictReader(Path("m.history.csv").read_text().splitlines()))
    assert [row["step"] for row in rows] == ["2", "4"]
    assert float(rows[1]["loss"]) < float(rows[0]["loss"]) < 0.7  # cross-entropy starts at ln 2
    assert float(rows[1]["val_psnr"]) > 0
    assert len(kdenoise.plot.history("m.history.csv").axes) == 2
    with pytest.raises(FileExistsError):
        kdenoise.train("sep_ae", steps=1, **options)


def test_minutes_become_steps_once_for_pairs_in_folders(gray, noisy_gray, capsys):
    for folder, image in (("noisy", noisy_gray), ("clean", gray)):
        Path(folder).mkdir()
        Image.fromarray(image).save(f"{folder}/a.png")
    tiny_unet().save("start.keras")
    options = {"noisy": "noisy", "clean": "clean", "start": "start.keras", "output": "m.keras"}
    kdenoise.train("fast_unet", minutes=0.05, **options, **QUICK | {"verbose": True})
    _, progress = checkpoint.read(Path("m.checkpoint.npz"))
    assert f"Training for {progress.total_steps} steps" in capsys.readouterr().err
    assert progress.step == progress.total_steps


def test_a_run_that_is_cut_off_resumes_exactly(noisy_gray, gray, short_rounds, monkeypatch):
    tiny_unet().save("start.keras")
    options = {"noisy": noisy_gray, "clean": gray, "start": "start.keras", "steps": 24, **QUICK}
    unbroken = kdenoise.train("n2bec", **options)
    save, stops = checkpoint.save, [4, 22]

    def save_then_stop(path, arrays, progress):
        save(path, arrays, progress)
        if progress.step in stops:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "save", save_then_stop)
    for _ in stops:
        with pytest.raises(KeyboardInterrupt):
            kdenoise.train("n2bec", output="m.keras", **options)
    with pytest.raises(ValueError, match=r"other settings \(seed\)"):
        kdenoise.train("n2bec", output="m.keras", seed=1, **options)
    resumed = kdenoise.train("n2bec", output="m.keras", **options)
    np.testing.assert_equal(resumed.get_weights(), unbroken.get_weights())


def test_nan_stops_the_run_and_keeps_the_last_checkpoint(gray, short_rounds, monkeypatch):
    def noise(image, level, rng):
        return image + (np.nan if Path("m.checkpoint.npz").exists() else 0)

    monkeypatch.setitem(KINDS, "gaussian", (noise, 0))
    tiny_unet().save("start.keras")
    options = {"clean": gray, "noise": "gaussian", "start": "start.keras", **QUICK}
    with pytest.raises(FloatingPointError, match="checkpoint of step 2 is kept"):
        kdenoise.train("fast_unet", steps=8, output="m.keras", **options)
    arrays, progress = checkpoint.read(Path("m.checkpoint.npz"))
    assert progress.step == 2
    assert all(np.isfinite(array).all() for array in arrays)
    assert not Path("m.keras").exists()
