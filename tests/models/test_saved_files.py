"""Files of earlier releases must open, whole, in every later one. Never write them again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import SAVED, python

import kdenoise
from kdenoise.models.builders import builder_of
from kdenoise.training import checkpoint

OLD = SAVED / "0.1"
IMAGE = np.linspace(0, 1, 16 * 16, dtype=np.float32).reshape(1, 16, 16, 1) * 37 % 1


@pytest.mark.parametrize("name", ["fast_unet", "simple_unet", "sep_ae", "n2bec"])
def test_models(name):
    expected = np.load(OLD / "outputs.npz")[name]
    np.testing.assert_allclose(kdenoise.load(OLD / f"{name}.keras")(IMAGE), expected, atol=1e-5)


def test_a_stack_network():
    stored = np.load(SAVED / "0.6" / "outputs.npz")
    path = SAVED / "0.6" / "stack_unet"
    built = kdenoise.build_stack_unet((None, None, 1), neighbors=2, weights=f"{path}.weights.h5")
    for model in (kdenoise.load(f"{path}.keras"), built):
        np.testing.assert_allclose(model(stored["noisy"]), stored["denoised"], atol=1e-5)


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


@pytest.mark.parametrize(
    ("name", "architecture", "options"),
    [("scratch", "fast_unet", {"start": "scratch"}), ("preset", "n2bec", {"noisy": IMAGE})],
)
def test_a_checkpoint_resumes_after_the_presets_change_shape(name, architecture, options):
    """When release 0.4 wrote these, its default had two levels, of widths 4 and 6."""
    path = Path(shutil.copy(SAVED / "0.4" / f"{name}.checkpoint.npz", "."))
    arrays, progress = checkpoint.read(path)
    assert (progress.step, progress.total_steps) == (4, 5)
    options |= {"patch_size": 16, "batch_size": 2, "steps": 5, "verbose": False}
    model = kdenoise.train(architecture, clean=IMAGE, output=f"{name}.keras", **options)
    assert builder_of(model) == ("fast_unet", {"widths": (4, 6), "blocks": (1, 2, 1)})
    later, resumed = checkpoint.read(path)
    assert resumed.history[:-1] == progress.history
    assert resumed.decisions.get("anchor_weight") == {"n2bec": 2}.get(architecture)
    counters = [int(array) for array in later if array.dtype.kind == "i"]
    assert counters == [5] * (1 + (architecture == "n2bec"))
    kernels = [array for array in arrays if array.ndim == 4]
    for weight, kernel in zip(model.get_weights(), kernels, strict=False):
        np.testing.assert_allclose(weight, kernel, atol=5e-3)


def test_an_old_short_run_of_a_dual_autoencoder_keeps_its_learning_rate():
    record = json.loads(str(np.load(SAVED / "0.4" / "scratch.checkpoint.npz")["progress"]))
    record["settings"]["architecture"] = "dual_ae"
    np.savez("dual.npz", progress=json.dumps(record))
    assert checkpoint.read(Path("dual.npz"))[1].overrides == {"learning_rate": 2e-3}
