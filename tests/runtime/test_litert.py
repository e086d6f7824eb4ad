"""The ways in which the presets are cut up for LiteRT: strips, and tiles for several cores."""

import threading
import time

import numpy as np
import pytest
import skimage.data
from ai_edge_litert.interpreter import Interpreter
from conftest import python

import kdenoise
from kdenoise.runtime.strips import in_strips
from kdenoise.tasks.exporting import export_preset
from kdenoise.zoo.presets import find


def strip_runner(path):
    return Interpreter(str(path)).get_signature_runner("strip")


@pytest.mark.parametrize("name", ["fast_unet.gray", "fast_unet.color"])
def test_strips_equal_keras_at_every_height(name, monkeypatch):
    monkeypatch.setattr("kdenoise.runtime.strips._PIXELS", 1)  # the fewest rows
    model, run = kdenoise.load(name), strip_runner(find(name).path(".tflite"))
    for height in range(1, 110, 7):
        shape = (2, height, 1 + height // 3, model.input_shape[-1])
        batch = np.random.default_rng(0).random(shape, dtype=np.float32)
        np.testing.assert_allclose(in_strips(run, 8, batch), model(batch), atol=1e-5)


def test_strips_of_another_shape_of_network(tmp_path):
    model = kdenoise.build_fast_unet((None, None, 1), widths=(4, 6), blocks=(3, 1, 1))
    run = strip_runner(export_preset(model, tmp_path / "m.tflite"))
    batch = np.random.default_rng(0).random((1, 187, 203, 1), dtype=np.float32)
    np.testing.assert_allclose(in_strips(run, 4, batch), model(batch), atol=1e-5)


def test_a_network_too_deep_for_strips_is_refused(tmp_path):
    model = kdenoise.build_fast_unet((None, None, 1), widths=(4, 4), blocks=(1, 8, 1))
    with pytest.raises(ValueError, match="too deep"):
        export_preset(model, tmp_path / "m.tflite")


@pytest.mark.parametrize("name", ["fast_unet.gray", "fast_unet.color", "dual_sep_ae.gaussian"])
@pytest.mark.parametrize("width", [500, 999])
def test_how_the_cores_share_an_image_changes_no_bit(name, width, change_runners):
    clean = skimage.data.hubble_deep_field()[:397, :width] / np.float32(255)
    noisy = kdenoise.add_noise(clean if name.endswith("color") else clean[..., 0], seed=0)
    expected = kdenoise.denoise([noisy, noisy], name)[0]
    np.testing.assert_allclose(kdenoise.denoise(noisy, kdenoise.load(name)), expected, atol=1e-5)
    for workers in (1, 2, 5, 16):
        change_runners(workers=workers)
        np.testing.assert_array_equal(kdenoise.denoise(noisy, name), expected)


@pytest.mark.parametrize("shape", [(700, 801), (3, 90_001), (90_001, 3)])
def test_tiles_of_strips_equal_keras(shape, change_runners):
    noisy = np.random.default_rng(0).random(shape, dtype=np.float32)
    expected = kdenoise.denoise(noisy, kdenoise.load("fast_unet.gray"))
    change_runners(pixels=100_000)
    np.testing.assert_allclose(kdenoise.denoise(noisy), expected, atol=1e-5)


def test_a_thread_may_outlive_the_main_one():
    script = """
import threading, numpy, kdenoise
denoise = kdenoise.denoise
def work():
    threading.main_thread().join()
    print(denoise(numpy.ones((300, 400))).shape)
threading.Thread(target=work).start()
"""
    assert "(300, 400)" in python("-c", script).stdout


def test_an_error_in_any_worker_reaches_the_caller(change_runners):
    def network(batch):
        time.sleep(0.05)
        return batch if threading.current_thread() is threading.main_thread() else batch * np.nan

    change_runners(network=network, workers=2)
    with pytest.raises(ValueError, match="NaN"):
        kdenoise.denoise(np.random.default_rng(0).random((8, 200, 200)))


def test_a_long_thin_image_is_cut_into_short_tiles(change_runners):
    widths = []
    change_runners(in_strips=lambda batch: widths.append(batch.shape[2]) or batch)
    kdenoise.denoise(np.random.default_rng(0).random((2, 500_000)))
    assert 0 < max(widths) < 10_000


def test_a_forked_process_can_use_its_parents_interpreters():
    script = """
import multiprocessing, numpy, kdenoise
images = [numpy.random.rand(side, side) for side in (100, 600)]
expected = [kdenoise.denoise(image) for image in images]
with multiprocessing.get_context("fork").Pool(2) as pool:
    results = pool.map_async(kdenoise.denoise, images).get(timeout=60)
print(all(map(numpy.array_equal, results, expected)))
"""
    assert "True" in python("-c", script).stdout
