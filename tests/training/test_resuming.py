"""A run's files: what resumes, what starts anew, and what is never replaced."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from conftest import tiny_unet

import kdenoise
from kdenoise.noise.kinds import KINDS
from kdenoise.training import budget, checkpoint
from kdenoise.training.outputs import Outputs, claim

QUICK = {"patch_size": 16, "batch_size": 2, "verbose": False}
RUN = {"noise": "gaussian", "start": "start.keras", "steps": 4, "output": "m.keras", **QUICK}


@pytest.fixture(autouse=True)
def short_rounds_of_a_tiny_network(in_a_scratch_folder, monkeypatch):
    monkeypatch.setattr(budget, "_ROUND_STEPS", (2, 2))
    kdenoise.build_fast_unet((None, None, 1), widths=(4,), blocks=(0,)).save("start.keras")


def cut_off(step, architecture, **options):
    save = Outputs.save_round

    def save_then_stop(outputs, arrays, progress):
        save(outputs, arrays, progress)
        if progress.step == step:
            raise KeyboardInterrupt

    with patch.object(Outputs, "save_round", save_then_stop), pytest.raises(KeyboardInterrupt):
        kdenoise.train(architecture, **options)


def test_a_run_that_is_cut_off_resumes_exactly(noisy_gray, gray):
    options = {"noisy": noisy_gray, "clean": gray, "start": "start.keras", "steps": 12, **QUICK}
    unbroken = kdenoise.train("n2bec", **options)
    for step in (2, 10):  # in the initial stage, and just before the recursive one
        cut_off(step, "n2bec", output="m.keras", **options)
    with pytest.raises(ValueError, match=r"other settings \(seed\)"):
        kdenoise.train("n2bec", output="m.keras", seed=1, **options)
    resumed = kdenoise.train("n2bec", output="m.keras", **options)
    np.testing.assert_equal(resumed.get_weights(), unbroken.get_weights())


def test_nan_stops_the_run_and_keeps_the_last_checkpoint(gray, monkeypatch):
    def noise(image, level, rng):
        return image + (np.nan if Path("m.checkpoint.npz").exists() else 0)

    monkeypatch.setitem(KINDS, "gaussian", (noise, 0))
    options = {"clean": gray, "noise": "gaussian", "start": "start.keras", **QUICK}
    with pytest.raises(FloatingPointError, match="checkpoint of step 2 is kept"):
        kdenoise.train("fast_unet", steps=8, output="m.keras", **options)
    arrays, progress = checkpoint.read(Path("m.checkpoint.npz"))
    assert progress.step == 2
    assert all(np.isfinite(array).all() for array in arrays)
    assert not Path("m.keras").exists()


def test_other_images_of_the_same_sizes_are_another_run(gray):
    cut_off(2, "fast_unet", clean=gray, **RUN)
    with pytest.raises(ValueError, match=r"other settings \(images\)"):
        kdenoise.train("fast_unet", clean=gray.T, **RUN)
    first = kdenoise.train("fast_unet", clean=gray, **RUN)
    Path("m.keras").unlink()
    second = kdenoise.train("fast_unet", clean=gray.T, **RUN)
    assert not np.array_equal(first.get_weights()[0], second.get_weights()[0])


def test_overwrite_starts_anew_and_that_run_resumes_without_it(gray, capsys):
    Path("m.keras").write_text("an earlier model")
    Path("m.checkpoint.npz").write_text("damaged")
    with pytest.raises(ValueError, match=r"damaged.*--overwrite"):
        kdenoise.train("fast_unet", clean=gray, **RUN)
    loud = RUN | {"verbose": True}
    for _ in range(2):  # past a damaged checkpoint, and then past its own
        cut_off(2, "fast_unet", clean=gray, overwrite=True, **loud)
    assert "from step" not in capsys.readouterr().err
    assert Path("m.keras").read_text() == "an earlier model"

    Path("m.keras").write_text("a later model")
    with pytest.raises(FileExistsError, match="move it away"):
        kdenoise.train("fast_unet", clean=gray, **RUN)
    Path("m.keras").write_text("an earlier model")
    model = kdenoise.train("fast_unet", clean=gray, **loud)
    assert "from step 2" in capsys.readouterr().err
    np.testing.assert_equal(kdenoise.load("m.keras").get_weights(), model.get_weights())


@pytest.mark.parametrize("beside_a_checkpoint", [False, True])
def test_a_strangers_history_is_kept(gray, beside_a_checkpoint):
    if beside_a_checkpoint:
        progress = checkpoint.Progress({}, 2, 2, [{"step": 2, "loss": 1.0}])
        checkpoint.save(Path("m.checkpoint.npz"), [], progress)
    Path("m.history.csv").write_text("step,loss\n2,0.5\n")
    with pytest.raises(FileExistsError, match=r"m\.history\.csv"):
        kdenoise.train("fast_unet", clean=gray, **RUN)
    assert Path("m.history.csv").read_text() == "step,loss\n2,0.5\n"


def test_a_second_run_to_one_output_is_refused_at_once(gray):
    with claim("m.keras", overwrite=False), pytest.raises(FileExistsError, match="another run"):
        kdenoise.train("fast_unet", clean=gray, overwrite=True, **RUN)
    with claim("m.keras", False, machine=0), claim("m.keras", False, machine=1):  # one cluster
        pass
    assert [path.name for path in Path().iterdir()] == ["start.keras"]


def test_a_model_that_appears_during_a_run_is_kept():
    with claim("m.keras", overwrite=False) as outputs:
        Path("m.keras").write_text("a stranger's")
        with pytest.raises(FileExistsError, match="appeared during the run"):
            outputs.save_model(tiny_unet())
    assert Path("m.keras").read_text() == "a stranger's"
