"""Files that release 0.1 wrote must open, whole, in every later release. Never write them again."""

import shutil

import numpy as np
import pytest
from conftest import SAVED, python

import kdenoise
from kdenoise.training import checkpoint

OLD = SAVED / "0.1"
IMAGE = np.linspace(0, 1, 16 * 16, dtype=np.float32).reshape(1, 16, 16, 1) * 37 % 1


@pytest.mark.parametrize("name", ["fast_unet", "simple_unet", "sep_ae", "n2bec"])
def test_models(name):
    expected = np.load(OLD / "outputs.npz")[name]
    np.testing.assert_allclose(kdenoise.load(OLD / f"{name}.keras")(IMAGE), expected, atol=1e-5)


def test_a_trainer_keeps_its_stage_and_optimizer():
    import keras

    trainer = keras.models.load_model(OLD / "n2bec.keras")
    assert isinstance(trainer.optimizer, kdenoise.Muon)
    assert int(trainer.step.numpy()) == int(trainer.optimizer.iterations.numpy()) == 3


def test_plain_keras_opens_a_model_after_one_import():
    path = OLD / "n2bec.keras"
    python("-c", f"import keras, kdenoise.layers; keras.models.load_model({str(path)!r})")


def test_a_checkpoint_resumes():
    shutil.copy(OLD / "run.checkpoint.npz", ".")
    shutil.copy(OLD / "fast_unet.keras", ".")
    arrays, progress = checkpoint.read(OLD / "run.checkpoint.npz")
    assert (progress.step, progress.total_steps) == (50, 51)
    options = {"patch_size": 16, "batch_size": 2, "steps": 51, "verbose": False}
    model = kdenoise.train(
        "n2bec", noisy=IMAGE, clean=IMAGE, start="fast_unet.keras", output="run.keras", **options
    )
    resumed = checkpoint.read("run.checkpoint.npz")[1]
    assert resumed.history[:-1] == progress.history
    assert resumed.history[-1]["stage"] == 2
    np.testing.assert_allclose(model.get_weights()[0], arrays[1], atol=1e-3)
