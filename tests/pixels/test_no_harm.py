"""No region comes back clearly worse, clean images stay, and noise is not silently left."""

import cv2
import numpy as np
import pytest
import skimage.data
from conftest import db
from PIL import Image

import kdenoise
from kdenoise import denoise

SIDE = 128
Y, X = np.mgrid[:SIDE, :SIDE]


def region_errors(image, truth, side=32):
    """The root mean square error of each region."""
    squares = np.square(np.atleast_3d(image).astype(float) - np.atleast_3d(truth)).mean(axis=-1)
    return np.sqrt(squares.reshape(-1, side, squares.shape[1] // side, side).mean(axis=(1, 3)))


def photo(rng, channels):
    """A part of a photo, reduced so that it has next to no grain of its own."""
    source = (skimage.data.astronaut, skimage.data.coffee, skimage.data.chelsea)[rng.integers(3)]()
    top, left = (rng.integers(side - 2 * SIDE) for side in source.shape[:2])
    part = source[top : top + 2 * SIDE, left : left + 2 * SIDE, :channels] / 255
    return cv2.resize(cv2.GaussianBlur(part, (0, 0), 1), (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def steps(rng, channels):
    labels = (Y // rng.integers(20, 70)) + 3 * (np.hypot(Y - 60, X - rng.integers(SIDE)) < 37)
    return rng.random((10, channels))[labels].squeeze()


def terrain(rng, channels):
    hills = 0.4 + 0.3 * np.sin(X / rng.uniform(8, 40)) * np.cos(Y / rng.uniform(8, 40))
    return ((hills + 0.25 * (X + Y / 3 > 90))[..., None] * rng.uniform(0.5, 1, channels)).squeeze()


def stars(rng, channels):
    sky = np.zeros((SIDE, SIDE))
    sky[tuple(rng.integers(SIDE, size=(2, 14)))] = 10 ** rng.uniform(-2.5, 0, 14)
    sky = cv2.GaussianBlur(sky, (0, 0), rng.uniform(0.6, 2))
    return ((sky / sky.max() * 0.9 + 0.05)[..., None] * rng.uniform(0.7, 1, channels)).squeeze()


SCENES = (photo, steps, terrain, stars)
# A dtype, and the values that black and white have in it.
RANGES = (("u2", 1000, 60_000), ("i2", -20_000, 20_000), ("f4", 0, 1e-6), ("f8", 1e6, 1e6 + 50))


@pytest.mark.parametrize("seed", range(96))
def test_no_region_gets_worse(seed):
    rng = np.random.default_rng(seed)
    scene, channels = SCENES[seed % 4], (1, 3)[seed // 4 % 2]
    dtype, black, white = ("u1", 20, 235) if seed % 3 == 0 else RANGES[rng.integers(4)]
    share = 10 ** rng.uniform(-2.2 if dtype == "u1" else -4, -1.3)  # 8 bits would round less away
    sigma, truth = (white - black) * share, scene(rng, channels)
    if scene is photo and share < 0.002:  # the photo's own grain would be the stronger noise
        truth = cv2.GaussianBlur(truth, (0, 0), 1)
    truth = black + (white - black) * truth
    noisy = truth + rng.normal(0, sigma, truth.shape)
    if dtype[0] != "f":
        noisy = np.rint(noisy).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    noisy = noisy.astype(dtype)
    before, after = region_errors(noisy, truth), region_errors(denoise(noisy), truth)
    assert (after / before).max() < 1.15
    if sigma > 0.02 * (white - black):
        assert np.median(after / before) < 0.75


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_a_clean_image_is_all_but_unchanged(scene, channels, dtype):
    white = np.iinfo(dtype).max
    clean = np.rint(white * scene(np.random.default_rng(0), channels)).astype(dtype)
    assert db(clean, denoise(clean), white) > 45


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(("size", "crowd"), [(1.3, 0.01), (2, 0.01), (2, 0.03), (3, 0.005)])
@pytest.mark.parametrize("sigma", [1, 4])
def test_crowded_beads_are_not_taken_for_grain(channels, size, crowd, sigma):
    rng = np.random.default_rng(0)
    beads = cv2.GaussianBlur(
        (rng.random((256, 256)) < crowd) * rng.random((256, 256)), (0, 0), size
    )
    truth = (beads / beads.max())[..., None] * [255, 150, 60][:channels]
    noisy = np.rint(rng.normal(truth, sigma)).clip(0, 255).astype(np.uint8)
    assert (region_errors(denoise(noisy), truth) / region_errors(noisy, truth)).max() < 1.15


def test_a_developed_raw_photo_is_cleaned_as_well_as_its_8_bit_copy(color):
    clean = cv2.GaussianBlur(color / 255, (0, 0), 1.5) ** 1.5
    noisy = kdenoise.add_noise(clean, "phone", 2.5, seed=0)
    deep, usual = (
        db(clean, denoise(np.rint(noisy * white).astype(dtype)) / white, 1)
        for dtype, white in (("u2", 65_535), ("u1", 255))
    )
    assert deep > usual > db(clean, noisy, 1) + 2


def test_enlarged_noise_is_not_taken_for_a_quiet_image(gray):
    clean, noisy = (
        cv2.resize(image, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
        for image in (gray, kdenoise.add_noise(gray, "gaussian", 8, seed=0))
    )
    assert db(clean, denoise(noisy)) > db(clean, noisy) + 3


@pytest.fixture
def ground():
    return np.random.default_rng(0).normal(3000, 10, (SIDE, SIDE)).astype(np.float32)


@pytest.mark.parametrize("value", [0, -9999, 65_535, 1e9, np.finfo(np.float32).min])
@pytest.mark.parametrize("share", ["corner", "third", "most", "scattered"])
def test_far_out_values_stay_and_disturb_nothing(ground, value, share):
    where = {
        "corner": (Y < 12) & (X < 24),
        "third": X < 45,
        "most": np.hypot(Y - 64, X - 64) > 35,
        "scattered": np.random.default_rng(1).random(ground.shape) < 0.02,
    }[share]
    ground[where] = value
    result = denoise(ground)
    assert (result[where] == np.float32(value)).all()
    assert np.abs(result[~where] - 3000).max() < 15
    assert result[~where].std() < 2.5


def test_a_small_bright_subject_is_denoised_too():
    rng, truth = np.random.default_rng(0), np.full((512, 512), 20.0)
    truth[200:230, 300:330] = 4000
    noisy = rng.poisson(truth).astype(np.uint16)
    error = denoise(noisy) - truth
    assert error[208:222, 308:322].std() < 0.5 * 4000**0.5
    assert error[190:240, 290:300].std() < 0.4 * 20**0.5


def test_one_bright_plane_of_a_long_stack_is_denoised():
    truth = np.full((250, 24, 24), 30.0)
    truth[100] = 9000
    error = denoise(np.random.default_rng(0).poisson(truth).astype(np.uint16)) - truth
    assert error[100].std() < 0.4 * 9000**0.5


@pytest.mark.parametrize("form", ["nan", "inf", "masked", "alpha"])
@pytest.mark.parametrize("kind", ["gray", "color"])
def test_missing_pixels_stay_and_their_values_do_not_matter(form, kind, request):
    clean, noisy = (request.getfixturevalue(name) for name in (kind, f"noisy_{kind}"))
    gone = np.random.default_rng(0).random(clean.shape[:2]) < 0.03
    gone[40:90, :50] = True
    results = []
    for hidden in (0, 255):
        image = noisy.astype(np.float32 if form in ("nan", "inf") else np.uint8)
        image[gone] = {"nan": np.nan, "inf": (hidden - 1) * np.inf}.get(form, hidden)
        if form == "alpha":
            result = denoise(np.dstack([image, ~gone * np.uint8(255)]))[..., :-1].squeeze()
        elif form == "masked":
            masked = np.ma.masked_array(image, np.broadcast_to(gone.T, image.T.shape).T)
            result = denoise(masked)
            np.testing.assert_array_equal(result.mask, masked.mask)
        else:
            result = denoise(image)
        np.testing.assert_array_equal(np.asarray(result)[gone], image[gone])
        results.append(np.asarray(result)[~gone])
    np.testing.assert_array_equal(*results)
    assert db(clean[~gone], results[0]) > db(clean[~gone], denoise(noisy)[~gone]) - 0.7


def test_an_image_that_is_all_missing_comes_back():
    assert np.isnan(denoise(np.full((9, 9), np.nan))).all()


def test_linear_light_gains_as_it_is_displayed():
    def shown(image):
        return 255 * np.clip(image, 0, 1) ** (1 / 2.2)

    light = ((skimage.data.coffee() / 255) ** 2.2).reshape(200, 2, 300, 2, 3).mean(axis=(1, 3))
    rng = np.random.default_rng(0)
    noisy = (rng.poisson(light * 4000) + rng.normal(0, 1, light.shape)) / 4000
    assert db(shown(light), shown(denoise(noisy))) > db(shown(light), shown(noisy)) + 0.7


def test_a_bayer_mosaic_passed_as_gray(color):
    mosaic = (color * np.array([0.5, 1, 0.6]) * 12 + 1024)[Y, X, Y % 2 + X % 2]
    noisy = np.random.default_rng(0).normal(mosaic, 80).astype(np.uint16)
    assert db(mosaic, denoise(noisy)) > db(mosaic, noisy) + 2


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("cell", [1, 2, 4])
def test_clean_checkers_are_not_taken_for_noise(channels, cell):
    inks = np.uint8([[255, 0, 40], [0, 200, 255]])[:, :channels]
    checkers = inks[(Y // cell + X // cell) % 2]
    assert db(checkers, denoise(checkers)) > 35


@pytest.mark.parametrize("cell", [1, 3])
def test_clean_pixel_art(color, cell):
    small = Image.fromarray(color).resize((48, 48)).quantize(8, dither=Image.Dither.NONE)
    art = np.asarray(small.convert("RGB")).repeat(cell, axis=0).repeat(cell, axis=1)
    np.testing.assert_array_equal(denoise(art), art)
    specked = kdenoise.add_noise(art, "impulse", 0.05, seed=0)
    assert db(art, denoise(specked)) > db(art, specked) + 3


@pytest.mark.parametrize("count", [2, 4])
def test_every_channel_of_a_named_axis_is_data(count):
    noisy = np.random.default_rng(0).normal(500, 30, (count, 48, 48)).astype(np.uint16)
    assert denoise(noisy, channel_axis=0).std(axis=(1, 2)).max() < 8
    assert denoise(noisy.T, channel_axis=-1).std(axis=(0, 1)).max() < 8


@pytest.mark.parametrize("mode", ["P", "CMYK", "HSV"])
def test_a_pillow_image_is_denoised_as_it_looks(noisy_color, mode):
    image = Image.fromarray(noisy_color[:32, :32]).convert(mode)
    np.testing.assert_array_equal(denoise(image), denoise(np.asarray(image.convert("RGB"))))


def test_color_strength_takes_the_blotches_and_keeps_the_grain(color):
    noisy, weights = kdenoise.add_noise(color / 255, "phone", seed=0), [0.299, 0.587, 0.114]
    result, full = denoise(noisy, strength=0, color_strength=1), denoise(noisy)
    np.testing.assert_allclose(result @ weights, noisy @ weights, atol=1e-6)
    np.testing.assert_allclose(np.diff(result), np.diff(full), atol=1e-6)
