"""The planes around a plane help where they show its scene, and do no harm where they do not."""

import cv2
import numpy as np
import pytest
import scipy.ndimage
import skimage.data
from conftest import db

import kdenoise
from kdenoise import denoise


def noisy(clean, sigma=25):
    return (clean + np.random.default_rng(0).normal(0, sigma, clean.shape)).astype(np.float32)


def gain(clean, stack):
    return db(clean, denoise(stack)) - db(clean, denoise(stack, neighbors=False))


@pytest.mark.parametrize("kind", ["gray", "color"])
def test_a_still_scene_gains_much(kind, request):
    clean = np.stack([request.getfixturevalue(kind)[:96, :96]] * 9)
    assert gain(clean, noisy(clean)) > 3.5


def test_grainy_noise_is_not_taken_for_a_change_of_scene(gray):
    clean = np.stack([cv2.GaussianBlur(gray * 0.3, (0, 0), 2)] * 4)
    grain = np.stack([cv2.GaussianBlur(plane, (0, 0), 0.9) for plane in noisy(0 * clean, 40)])
    assert gain(clean, clean + grain) > 2


def test_small_faint_planes_are_not_cut_apart_by_chance():
    y, x = np.mgrid[:48, :64]
    clean = np.stack([100 + 8 * np.sin(x / 3) * np.cos(y / 4)] * 12)
    assert gain(clean, noisy(clean)) > 1.5


def test_a_small_volume_is_not_cut_apart():
    volume = scipy.ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(20, 30, 40)), 2)
    clean = 100 + 30 * volume / volume.std()
    assert gain(clean, noisy(clean)) > 2


@pytest.mark.parametrize("count", [2, 3, 4])
def test_a_few_small_planes_of_a_still_scene_gain(gray, count):
    clean = np.stack([gray[60:90, 40:100]] * count)
    assert gain(clean, noisy(clean)) > 0.5


def test_a_set_of_small_digits_loses_nothing():
    rng, clean = np.random.default_rng(0), np.zeros((40, 32, 32), np.uint8)
    for plane in clean:
        corner = rng.integers(3, size=2) + np.array([7, 25])
        cv2.putText(plane, str(rng.integers(10)), corner.tolist(), 0, 0.9, 255, 2, cv2.LINE_AA)
    assert gain(clean, rng.poisson(clean / 32).astype(np.float32) * 32) > -0.05


def test_evaluate_scores_a_stack_as_it_is_denoised(gray):
    stack = np.stack([gray[:64, :64]] * 4)
    whole, apart = (kdenoise.evaluate(None, each) for each in (stack, list(stack)))
    assert (len(whole.images), whole.noisy_psnr) == (4, apart.noisy_psnr)
    assert whole.psnr > apart.psnr + 1


def test_a_moving_scene_is_aligned(change_runners):
    source = skimage.data.camera()
    clean = np.stack([source[70 + 3 * t :, 150 + 7 * t :][:161, :191] for t in range(7)])
    stack = noisy(clean)
    assert gain(clean, stack) > 2.5
    change_runners(int8=None)
    whole = denoise(stack[:3])
    change_runners(int8=None, tile_pixels=100, reach=lambda _: 24)
    assert db(whole, denoise(stack[:3])) > 60


def test_few_photons_keep_their_light(gray):
    clean = np.stack([gray / gray.mean()] * 5)
    stack = np.random.default_rng(0).poisson(clean).astype(np.float32)
    assert gain(clean, stack) > 1.5
    assert denoise(stack).sum() == pytest.approx(stack.sum(), rel=0.01)


def test_unrelated_planes_copies_and_lists_are_denoised_one_by_one(gray, color):
    unrelated = noisy(np.stack([gray, color[..., 1], gray.T, gray[::-1]]))
    for stack in (unrelated, unrelated[[0] * 4]):
        np.testing.assert_array_equal(denoise(stack), denoise(stack, neighbors=False))
    still = noisy(np.stack([gray] * 3))
    np.testing.assert_array_equal(denoise(list(still)), denoise(still, neighbors=False))
    np.testing.assert_array_equal(denoise(still, "fast_unet.gray"), denoise(list(still)))


def test_nothing_crosses_a_cut(gray, color):
    stack = noisy(np.stack([gray] * 3 + [color[..., 1]] * 2))
    np.testing.assert_array_equal(denoise(stack), [*denoise(stack[:3]), *denoise(stack[3:])])


def test_of_two_axes_the_one_that_fits_is_used(gray, color):
    stack = noisy(np.stack([[gray[:64, :64], color[:64, :64, 1]]] * 3))
    np.testing.assert_array_equal(denoise(stack)[:, 1], denoise(stack[:, 1]))
    np.testing.assert_array_equal(denoise(stack.swapaxes(0, 1))[1], denoise(stack[:, 1]))


@pytest.mark.parametrize("height", [180, 1e6])
def test_a_flash_is_kept_and_leaves_no_ghost(gray, height):
    peaks = np.zeros(gray.shape)
    peaks[20::40, 20::40] = 1
    spots = cv2.GaussianBlur(peaks, (0, 0), 2)
    clean = np.stack([gray * 0.3] * 7)
    clean[3] += height * spots / spots.max()
    heights = (denoise(noisy(clean)) - clean[0])[:, peaks > 0].mean(axis=1)
    assert heights[3] > 0.9 * height
    assert np.abs(np.delete(heights, 3)).max() < 0.03 * 180


@pytest.mark.parametrize("count", [2, 4, 9])
def test_a_faint_flash_leaves_no_ghost(gray, count):
    peaks = np.zeros(gray.shape)
    peaks[20::40, 20::40] = 1
    spots = cv2.GaussianBlur(peaks, (0, 0), 2)
    still = noisy(np.stack([gray * 0.3] * count))
    flashing = still.copy()
    flashing[1] += 64 * spots / spots.max()
    heights = (denoise(flashing) - denoise(still))[:, peaks > 0].mean(axis=1) / 64
    assert heights[1] > 0.65
    assert np.delete(heights, 1).max() < 0.04


def test_a_flash_on_a_detailed_scene_does_not_grow():
    scene = skimage.data.camera()[100:420, 100:420] * 0.4
    peaks = np.zeros(scene.shape)
    peaks[20::40, 20::40] = 1
    spots = cv2.GaussianBlur(peaks, (0, 0), 2)
    clean = np.stack([scene] * 9)
    clean[4] += 180 * spots / spots.max()
    assert 0.9 < (denoise(noisy(clean))[4] - scene)[peaks > 0].mean() / 180 < 1.02


@pytest.mark.parametrize("masked", [False, True])
def test_what_a_neighbour_lacks_has_no_effect(gray, masked):
    clean = np.stack([gray[:96, :96]] * 4)
    stack, gone = noisy(clean), np.zeros(clean.shape, bool)
    gone[1, 20:60, 30:] = gone[2, ::7, ::5] = True
    results = []
    for value in (-np.inf, np.nan) if not masked else (0, 1e30):
        stack[gone] = value
        results.append(np.asarray(denoise(np.ma.masked_array(stack, gone) if masked else stack)))
        np.testing.assert_array_equal(results[-1][gone], stack[gone])
    np.testing.assert_array_equal(results[0][~gone], results[1][~gone])
    assert db(clean[0], results[0][0]) > db(clean[0], denoise(stack[0])) + 1


@pytest.mark.parametrize("sigma", [0.05, 1, 4])
def test_faint_noise_on_a_changing_scene_gets_no_worse(sigma):
    y, x = np.mgrid[:128, :128]
    ground = 100 + 50 * np.sin(x / 20) * np.cos(y / 30) + 60 * (x > 90)
    clean = np.stack([ground + 80 * (np.hypot(y - 40, x - 20 - 9 * t) < 6 + t) for t in range(5)])
    stack = noisy(clean, sigma)
    before, after = (
        np.square(each - clean).reshape(5, 4, 32, 4, 32).mean(axis=(2, 4)) ** 0.5
        for each in (stack, denoise(stack))
    )
    assert (after / before).max() < 1.15
    assert gain(clean, stack) > -0.05


def test_a_moving_scene_without_noise_is_taken_plane_by_plane():
    source = skimage.data.astronaut()
    clean = np.stack(
        [cv2.resize(source[t:, 3 * t :], (160, 160), None, 0, 0, cv2.INTER_AREA) for t in range(3)]
    )
    np.testing.assert_array_equal(denoise(clean), denoise(clean, neighbors=False))


def test_a_stack_network_trains_from_a_single_one_and_exports(gray):
    single = kdenoise.build_fast_unet((None, None, 1), widths=(16,), blocks=(1,))
    single.save("single.keras")
    options = {"steps": 2, "patch_size": 32, "batch_size": 2, "verbose": False}
    model = kdenoise.train(
        "stack_unet", clean=gray, start="single.keras", output="a.keras", **options
    )
    assert (model.input_shape[-1], model.output_shape[-1]) == (9, 1)
    stack = noisy(np.stack([gray[:64, :64]] * 3))
    exported = denoise(stack, kdenoise.export("a.keras", "a.tflite"))
    assert db(denoise(stack, model), exported) > 50
    assert not np.array_equal(exported, denoise(stack, "a.tflite", neighbors=False))
    with pytest.raises(ValueError, match="only a stack_unet"):
        kdenoise.train("noise2noise", noisy=stack, start="a.keras")
    with pytest.raises(ValueError, match="not from pairs"):
        kdenoise.train("stack_unet", clean=gray, noisy=gray)
