import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import skimage.data

import kdenoise
from kdenoise.runtime.opening import runner_for

ROOT = Path(__file__).parent.parent
SAVED = ROOT / "tests" / "saved"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


@pytest.fixture(scope="session")
def gray():
    return skimage.data.camera()[60:220, 160:320]


@pytest.fixture(scope="session")
def color():
    return skimage.data.astronaut()[30:190, 140:300]


@pytest.fixture(scope="session")
def noisy_gray(gray):
    return kdenoise.add_noise(gray, "gaussian", 20, seed=0)


@pytest.fixture(scope="session")
def noisy_color(color):
    return kdenoise.add_noise(color, "gaussian", 20, seed=0)


def db(clean, image, peak=255):
    return kdenoise.psnr(np.asarray(clean, float), np.asarray(image, float), data_range=peak)


def python(*arguments):
    """Run a fresh interpreter, which must succeed."""
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def tiny_unet(channels=1):
    return kdenoise.build_fast_unet((None, None, channels), widths=(16,), blocks=(1,))


def foreign_unet():
    import keras

    layers = keras.layers
    inputs = keras.Input((None, None, 1))
    low = layers.Conv2D(4, 5, padding="same")(layers.AveragePooling2D(4)(inputs))
    return keras.Model(inputs, inputs + layers.Conv2D(1, 1)(layers.UpSampling2D(4)(low)))


@pytest.fixture
def change_runners(monkeypatch):
    """A function that sets fields, such as `tile_pixels`, of the runners that `denoise` gets."""

    def change(**fields):
        changed = cache(lambda *arguments: replace(runner_for(*arguments), **fields))
        monkeypatch.setattr("kdenoise.tasks.denoising.runner_for", changed)

    return change
