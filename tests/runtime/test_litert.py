"""Running through LiteRT: int8, tiles, threads, and files of our own."""

import threading
import time
from pathlib import Path

import keras
import numpy as np
import pytest
import skimage.data
from conftest import db, python

import kdenoise
from kdenoise.runtime.litert_file import LiteRTFile
from kdenoise.runtime.opening import runner_for
from kdenoise.support import threads
from kdenoise.zoo.presets import find


def photo(name, height, width):
    clean = skimage.data.hubble_deep_field()[:height, :width] / np.float32(255)
    return clean if name.endswith("color") else clean[..., 0]


@pytest.mark.parametrize("name", ["fast_unet.gray", "fast_unet.color", "dual_sep_ae.gaussian"])
@pytest.mark.parametrize("width", [200, 999])
def test_neither_the_cores_nor_other_images_change_a_bit(name, width, monkeypatch):
    noisy = kdenoise.add_noise(photo(name, 297, width), seed=0)
    expected = kdenoise.denoise([noisy, noisy / 9], name)[0]
    for count in (1, 2, 5):
        monkeypatch.setattr(threads, "cores", lambda count=count: count)
        np.testing.assert_array_equal(kdenoise.denoise(noisy, name), expected)


def test_small_images_in_one_batch_do_not_affect_each_other(noisy_gray):
    images = [noisy_gray[:24, :24], noisy_gray[80:104, 80:104], np.eye(24, dtype=np.uint8)]
    np.testing.assert_equal(kdenoise.denoise(images), [kdenoise.denoise(one) for one in images])


@pytest.mark.parametrize("noise", ["gaussian:2", "gaussian:25", "phone:20", "microscope:3"])
@pytest.mark.parametrize("kind", ["gray", "color"])
def test_int8_costs_at_most_a_tenth_of_a_decibel(noise, kind, request, change_runners):
    clean = request.getfixturevalue(kind)
    noisy = kdenoise.add_noise(clean, noise, seed=0)
    fast = kdenoise.denoise(noisy)
    change_runners(int8=None)
    exact = kdenoise.denoise(noisy)
    assert not np.array_equal(fast, exact)
    assert db(clean, fast) > db(clean, exact) - 0.1


@pytest.mark.parametrize(("sigma", "expected"), [(3000, "int8"), (12, "network")])
def test_deep_data_runs_in_float_only_if_it_is_quiet(sigma, expected, change_runners):
    used = set()
    change_runners(**{n: lambda x, n=n: used.add(n) or x.copy() for n in ("int8", "network")})
    ramp = np.linspace(8000, 50_000, 96) + np.random.default_rng(0).normal(0, sigma, (96, 96))
    kdenoise.denoise(ramp.clip(0).astype(np.uint16))
    assert used == {expected}


@pytest.mark.parametrize("noise", ["gaussian:50", "phone:30"])
def test_int8_tiles_show_no_seam(noise, change_runners):
    noisy = kdenoise.add_noise(np.full((200, 400, 3), 0.4, np.float32), noise, seed=0)
    change_runners(int8=None)
    whole = kdenoise.denoise(noisy)
    change_runners(tile_pixels=30_000)
    error = 255 * (kdenoise.denoise(noisy) - whole)
    for axis in (0, 1):  # no row or column is off by as much as one level
        assert np.sqrt(np.mean(error**2, axis=(axis, 2))).max() < 1


@pytest.mark.parametrize("shape", [(300, 401), (3, 20_001), (20_001, 3)])
def test_float_tiles_equal_keras(shape, change_runners):
    noisy = np.random.default_rng(0).random(shape, dtype=np.float32)
    expected = kdenoise.denoise(noisy, kdenoise.load("fast_unet.gray"))
    change_runners(tile_pixels=60_000, int8=None)
    np.testing.assert_allclose(kdenoise.denoise(noisy), expected, atol=1e-5)


def test_an_export_of_any_shape_runs_as_a_preset_does(noisy_gray):
    model = kdenoise.build_fast_unet((None, None, 1), widths=(8,) * 4, blocks=(1, 0, 1, 3, 1, 0, 1))
    kdenoise.export(model, "mine.tflite")
    assert runner_for("mine.tflite").int8
    np.save("deep.npy", deep := noisy_gray * 100.0 + 5000)
    script = """
import sys, numpy, kdenoise
numpy.save("result.npy", kdenoise.denoise(numpy.load("deep.npy"), "mine.tflite"))
assert "keras" not in sys.modules
"""
    python("-c", script)
    np.testing.assert_allclose(np.load("result.npy"), kdenoise.denoise(deep, model), atol=100)


def test_a_presets_graph_and_weights_together_are_its_export():
    preset = find("n2bec.rain")
    export = kdenoise.export(preset.name, "m.tflite")
    graph = bytes(LiteRTFile(export.read_bytes()).leave_kernels_in(preset.path().read_bytes()))
    assert len(graph) < export.stat().st_size / 10
    whole = LiteRTFile(graph).take_kernels_from(preset.path().read_bytes())
    assert bytes(whole) == bytes(LiteRTFile(export.read_bytes()))


def test_an_export_of_one_size_runs_at_any(noisy_gray):
    kdenoise.export(
        keras.Sequential([keras.Input((8, 8, 1)), keras.layers.Rescaling(0.5)]), "m.tflite"
    )
    image = noisy_gray[:21, :30] / 255
    np.testing.assert_allclose(kdenoise.denoise(image, "m.tflite"), image / 2, atol=1e-6)

    content = Path("m.tflite").read_bytes()
    for cause, damaged in (
        ("truncated", content[:40]),
        ("kdenoise export", content.replace(b"kdenoise", b"stranger")),
    ):
        Path("m.tflite").write_bytes(damaged)
        with pytest.raises(ValueError, match=cause):
            kdenoise.denoise(image, "m.tflite")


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


def test_an_error_in_any_worker_reaches_the_caller(change_runners, monkeypatch):
    def network(batch):
        time.sleep(0.05)
        return batch if threading.current_thread() is threading.main_thread() else batch * np.nan

    change_runners(int8=network)
    monkeypatch.setattr(threads, "cores", lambda: 2)
    with pytest.raises(ValueError, match="NaN"):
        kdenoise.denoise(np.random.default_rng(0).random((8, 200, 200)), neighbors=False)


def test_a_long_thin_image_is_cut_into_short_tiles(change_runners):
    widths = []
    change_runners(int8=lambda batch: widths.append(batch.shape[2]) or batch.copy())
    kdenoise.denoise(np.random.default_rng(0).random((2, 500_000)))
    runner = runner_for("fast_unet.gray")  # which pads the two rows out to its stride
    assert 0 < runner.stride * max(widths) <= runner.tile_pixels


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


def test_a_forked_process_does_not_hang_on_a_keras_model():
    script = """
import multiprocessing, numpy, kdenoise
def work():
    return kdenoise.denoise(numpy.eye(8), "ae.gaussian")
work()
with multiprocessing.get_context("fork").Pool(1) as pool:
    try:
        pool.apply_async(work).get(timeout=30)
    except RuntimeError as error:
        print(error)
"""
    assert "forked" in python("-c", script).stdout
