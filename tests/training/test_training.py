import csv
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import db, tiny_unet
from PIL import Image

import kdenoise
from kdenoise.datasets.samplers import Sampler
from kdenoise.models.builders import builder_of, with_side
from kdenoise.objectives.objective import Inputs
from kdenoise.objectives.scoring import fixed_batch
from kdenoise.training import budget, checkpoint, recipes
from kdenoise.zoo.presets import default_preset, find

QUICK = {"patch_size": 16, "batch_size": 2, "verbose": False}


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


def test_a_run_writes_its_model_and_history(gray, monkeypatch):
    monkeypatch.setattr(budget, "_ROUND_STEPS", (2, 2))
    options = {"clean": gray, "validation": gray[:40], "output": "m.keras", **QUICK}
    model = kdenoise.train("sep_ae", recipe="paper", epochs=1, **options | {"batch_size": 25})
    np.testing.assert_equal(kdenoise.load("m.keras").get_weights(), model.get_weights())
    rows = list(csv.DictReader(Path("m.history.csv").read_text().splitlines()))
    assert [row["step"] for row in rows] == ["2", "4"]
    assert float(rows[1]["loss"]) < float(rows[0]["loss"]) < 0.7  # cross-entropy starts at ln 2
    validation = kdenoise.supervised_dataset(gray[:40], "gaussian:40", patch_size=16)
    noisy, clean = np.split(fixed_batch(validation), 2, axis=-1)
    denoised = np.array(with_side(model, 16)(noisy))
    expected = np.mean([db(*pair, peak=1) for pair in zip(clean, denoised, strict=True)])
    assert float(rows[1]["val_psnr"]) == pytest.approx(expected, abs=1e-3)
    assert len(kdenoise.plot.history("m.history.csv").axes) == 2
    with pytest.raises(FileExistsError):
        kdenoise.train("sep_ae", steps=1, **options)


def test_minutes_become_steps_once_for_pairs_in_folders(gray, noisy_gray, capsys):
    for folder, image in (("noisy", noisy_gray), ("clean", gray)):
        Path(folder).mkdir()
        Image.fromarray(image).save(f"{folder}/a.png")
    tiny_unet().save("start.keras")
    options = {"noisy": "noisy", "clean": "clean", "start": "start.keras", "output": "m.keras"}
    kdenoise.train("fast_unet", minutes=0.02, device="cpu", **options, **QUICK | {"verbose": True})
    _, progress = checkpoint.read(Path("m.checkpoint.npz"))
    assert f"Training for {progress.total_steps} steps, on the CPU" in capsys.readouterr().err
    assert progress.step == progress.total_steps


def test_minutes_hold_when_the_data_is_the_limit(gray, monkeypatch):
    batch = Sampler.batch
    monkeypatch.setattr(Sampler, "batch", lambda *args: (time.sleep(0.1), batch(*args))[1])
    data = kdenoise.supervised_dataset(gray, "gaussian", patch_size=16, batch_size=1)
    data.workers, data.maker.processes = 2, 0  # twenty batches a second at most
    recipe = recipes.choose("fast_unet")
    trainer, loss = recipe.objective.trainer(tiny_unet(), recipe.settings, 1, {})
    trainer.compile("sgd", loss)
    assert 900 < budget.steps_until(time.monotonic() + 100, trainer, data, pause=0) <= 2000


def test_a_very_short_run_of_a_dual_autoencoder_does_not_collapse(gray):
    options = {"patch_size": 32, "batch_size": 4, "verbose": False}
    model = kdenoise.train("dual_sep_ae", clean=gray, steps=200, **options)
    noisy = kdenoise.add_noise(gray, "gaussian", 40, seed=0)
    denoised = 255 * np.array(model(noisy[None, :, :, None] / 255))[0, :, :, 0]
    assert db(gray, denoised) > db(gray, noisy) + 2 > db(gray, np.full(gray.shape, gray.mean())) + 2


def network_of(images, *names, **options):
    recipe = recipes.choose(*names, patch_size=16, **options)
    inputs = Inputs(clean=images, channels=recipe.network.channels)
    data = recipe.objective.dataset(inputs, recipe.settings)
    shape = builder_of(recipe.network.unnamed(recipe.settings, data))[1]
    return data, {name: list(values) for name, values in shape.items()}


def test_a_new_fast_unet_has_the_shape_of_the_default_preset(gray, monkeypatch):
    shape = {"widths": [4, 8], "blocks": [1, 2, 1]}
    for name, values in shape.items():
        monkeypatch.setitem(find(default_preset(1)).arguments, name, values)
    assert network_of(gray, "fast_unet", start="scratch")[1] == shape


def test_the_large_recipe_is_in_colour_and_sees_gray_too(gray):
    data, shape = network_of(gray, "fast_unet", "large")
    assert shape == {"widths": [64, 128, 128], "blocks": [2, 2, 4, 2, 3]}
    assert (data.channels, data.sampler.noise.kind, data.sampler.gray_share) == (3, "mixed", 0.4)


@pytest.mark.parametrize(
    ("architecture", "options", "message"),
    [
        ("unet", {}, "must be one of fast_unet"),
        ("ae", {"recipe": "large"}, "default or paper"),
        ("ae", {"blur": "median"}, "ae takes no --blur"),
        ("ae", {"patch_size": 0}, "patch_size must be positive"),
        ("ae", {"device": "tpu"}, "device must be one of"),
        ("ae", {"start": "sep_ae.gaussian"}, "is a sep_ae, not a ae"),
        ("n2bec", {"noise": "gaussian"}, "n2bec takes no --noise"),
        ("noise2noise", {}, "noise2noise takes no --clean"),
    ],
)
def test_bad_options(gray, architecture, options, message):
    with pytest.raises(ValueError, match=message):
        kdenoise.train(architecture, clean=gray, steps=1, **options)
