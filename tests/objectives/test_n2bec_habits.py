"""N2BeC, used as one uses any Keras model."""

import csv
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from conftest import tiny_unet

import kdenoise
from kdenoise.datasets.blur_sampler import blurred_target
from kdenoise.objectives import n2bec_inputs


def tiles(image):
    return image.reshape(5, 32, 5, 32).swapaxes(1, 2).reshape(25, 32, 32, 1)


def mean_psnr(clean, images):
    return np.mean([kdenoise.psnr(*pair) for pair in zip(clean, images, strict=True)])


def make(total_steps, **settings):
    keras.utils.set_random_seed(0)
    extractor = kdenoise.build_noise_extractor((None, None, 1))
    return kdenoise.N2BeC(tiny_unet(), extractor, total_steps, **settings)


def test_early_stopping_and_checkpoints_end_with_a_good_denoiser(gray, noisy_gray, color):
    noisy, clean = tiles(noisy_gray), tiles(gray)
    trainer = make(440, split=(100, 900, 100))
    trainer.compile(kdenoise.Muon(5e-3), metrics=[kdenoise.ssim])
    callbacks = keras.callbacks
    monitors = ("loss", "val_loss", "val_psnr")
    watchers = [callbacks.ModelCheckpoint(f"{m}.keras", m, save_best_only=True) for m in monitors]
    watchers += [
        callbacks.EarlyStopping(m, patience=2, restore_best_weights=True) for m in monitors
    ]
    logs = trainer.fit(
        noisy,
        color,
        batch_size=4,
        epochs=22,
        validation_data=(noisy, clean),
        callbacks=watchers,
        verbose=0,
    ).history
    assert {name for name in logs if "val" in name} == {"val_loss", "val_psnr", "val_ssim"}
    assert "psnr" not in logs
    assert logs["ssim"][-1] > logs["ssim"][2]

    def score(model):
        return mean_psnr(clean / 255, np.array(model(noisy / 255), float))

    assert score(kdenoise.load("val_psnr.keras")) == pytest.approx(max(logs["val_psnr"]), abs=0.01)
    for model in (trainer, *(kdenoise.load(f"{monitor}.keras") for monitor in monitors)):
        assert score(model) > mean_psnr(clean, noisy) + 3
    again = keras.models.load_model("val_psnr.keras")
    scores = again.evaluate(noisy, clean, verbose=0, return_dict=True)
    assert scores["psnr"] == pytest.approx(max(logs["val_psnr"]), abs=0.01)


def test_fit_takes_a_tf_dataset_and_goes_round_it_through_all_stages(noisy_gray, gray):
    trainer = make(6, split=(1, 1, 1))
    trainer.compile("sgd")
    noisy = tf.data.Dataset.from_tensor_slices(tiles(noisy_gray)[:3]).map(tf.identity).batch(2)
    logs = trainer.fit(noisy, epochs=3, validation_data=noisy, verbose=0).history
    assert logs["stage"] == [0, 1, 2]
    assert logs["loss"][1:] == pytest.approx(logs["L_C"][1:])
    assert logs["val_loss"][1:] == pytest.approx(logs["val_L_C"][1:])
    pairs = tf.data.Dataset.from_tensor_slices((tiles(noisy_gray), tiles(gray))).batch(8)
    denoised = np.array(trainer(tiles(noisy_gray) / 255), float)
    expected = [np.abs(denoised - tiles(gray) / 255).mean(), mean_psnr(tiles(gray) / 255, denoised)]
    assert trainer.evaluate(pairs, verbose=0) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("source", ["arrays", "tf.data", "generator"])
@pytest.mark.parametrize("with_clean", [False, True])
def test_batches_are_whole_and_have_the_blur(source, with_clean):
    noisy = np.random.default_rng(0).integers(0, 256, (3, 16, 24, 1), np.uint8)
    clean = np.full((3, 8, 40, 1), 51, np.uint8) if with_clean else None
    data = (noisy, clean) if with_clean else noisy
    arguments = {
        "arrays": (noisy, clean, 2),
        "tf.data": (tf.data.Dataset.from_tensor_slices(data).batch(2), None, None),
        "generator": ((keras.tree.map_structure(lambda x: x[:2], data) for _ in "ab"), None, None),
    }[source]
    batches = n2bec_inputs.for_training(
        *arguments, n2bec_inputs.Form(16, 24, 1, "median", False, 1)
    )
    for batch in (next(batches), next(batches)):
        assert batch.shape == (2, 16, 24, 3)
        x, blurred, c = np.split(batch[1], 3, axis=-1)
        assert any(np.allclose(x, image / 255) for image in noisy)
        np.testing.assert_array_equal(blurred, blurred_target(x, "median"))
        assert np.allclose(c, 0.2) == with_clean


def test_train_reports_psnr_on_validation_pairs(noisy_gray, gray, capsys):
    tiny_unet().save("start.keras")
    options = {"noisy": noisy_gray, "clean": gray, "start": "start.keras", "steps": 2}
    with pytest.raises(ValueError, match="--validation NOISY CLEAN"):
        kdenoise.train("n2bec", validation=gray, **options)
    pair = (noisy_gray[:32, :32], gray[:32, :32])
    model = kdenoise.train("n2bec", validation=pair, patch_size=32, output="m.keras", **options)
    [row] = csv.DictReader(Path("m.history.csv").read_text().splitlines())
    denoised = np.array(model(pair[0][None, :, :, None] / 255), float)[0, :, :, 0]
    assert float(row["val_psnr"]) == pytest.approx(kdenoise.psnr(pair[1] / 255, denoised), abs=0.01)
    assert f"Validation PSNR: {float(row['val_psnr']):.2f} dB" in capsys.readouterr().err
