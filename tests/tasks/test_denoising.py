"""Any array that a user brings comes back right."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest
from conftest import db, foreign_unet, python, tiny_unet
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import kdenoise
from kdenoise import denoise
from kdenoise.runtime.opening import runner_for
from kdenoise.runtime.tiling import tiles

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=120)
DTYPES = ["u1", "i1", "u2", ">u2", "i2", "u4", "i4", "i8", "u8", "f2", "f4", ">f4", "f8"]


def test_every_small_side(noisy_gray):
    for side in range(1, 71):
        assert denoise(noisy_gray[:side, : 71 - side]).shape == (side, 71 - side)
    assert denoise(np.zeros((840, 643), np.uint8)).shape == (840, 643)


@seeded
@given(st.data(), st.sampled_from(DTYPES), arrays.array_shapes(min_dims=2, max_dims=4, max_side=7))
def test_any_finite_array_keeps_its_shape_and_dtype(data, dtype, shape):
    finite = {"allow_nan": False, "allow_infinity": False}
    image = data.draw(arrays.arrays(dtype, shape, elements=finite))
    before = image.copy()
    result = denoise(image)
    assert (result.shape, result.dtype) == (image.shape, image.dtype)
    assert np.isfinite(result).all()
    np.testing.assert_array_equal(image, before)


@seeded
@given(st.floats(-12, 12), st.floats(-1000, 1000))
def test_any_units_give_the_same_picture(noisy_color, exponent, offset):
    image, scale = noisy_color[:32, :32].astype(float), 10**exponent
    result = denoise((image + offset) * scale) / scale - offset
    # In int8, the last bit of an input can tip a rounding. Its errors are a fraction of a level.
    assert np.std(result - denoise(image)) < 0.3


def test_odd_views_and_read_only_arrays(noisy_color):
    view = noisy_color.copy().transpose(1, 0, 2)[::-2, 3::3, ::-1]
    view.flags.writeable = False
    np.testing.assert_array_equal(denoise(view), denoise(view.copy()))


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [
        ("u2", 257, 0),
        ("u2", 16, 0),
        ("i2", 100, -12000),
        (">u2", 257, 0),
        ("f4", 1 / 255, 0),
        ("f8", 1, 0),
        ("f4", 1e-8, 0),
        ("u2", 400 / 255, 30000),
        ("i4", 3, 2e9),
    ],
)
def test_the_same_quality_in_any_range(gray, noisy_gray, dtype, scale, offset):
    result = denoise((noisy_gray * float(scale) + offset + 0.5 * (dtype[-2] != "f")).astype(dtype))
    assert result.dtype == dtype
    restored = (result.astype(float) - offset) / scale
    assert db(gray, restored) == pytest.approx(db(gray, denoise(noisy_gray)), abs=0.1)
    assert len(np.unique(result)) > 256  # no detour through 8 bits


def test_floats_are_not_clipped(noisy_gray):
    result = denoise(noisy_gray / 64 - 2)
    assert result.min() < -1
    assert result.max() > 1.2


def test_a_dark_photo_does_as_well_as_in_the_plain_range(color, change_runners):
    change_runners(int8=None)
    dark = color // 8 + 10
    noisy = kdenoise.add_noise(dark, "gaussian", 4, seed=0)
    plain = runner_for("fast_unet.color").network(noisy[None] / np.float32(255))[0]
    assert db(dark, denoise(noisy)) == pytest.approx(db(dark, np.rint(255 * plain)), abs=0.02)


def test_a_hot_pixel_spoils_nothing(gray, noisy_gray):
    dim = noisy_gray.astype(np.uint16)
    hot = dim.copy()
    hot[80, 80] = 65535
    result, without = denoise(hot), denoise(dim)
    assert result[80, 80] == 65535
    result[80, 80] = without[80, 80]
    assert db(gray, result) > db(gray, without) - 0.02


@pytest.mark.parametrize("gains", [(1, 1, 1), (0.2, 5, 40)])
def test_channels_keep_their_means(color, noisy_color, gains):
    means, centre = np.array([100, 5000, 40000]), noisy_color.mean(axis=(0, 1))
    image = np.rint((noisy_color - centre) * gains * 0.5 + means).astype(np.uint16)
    restored = (denoise(image) - means) / gains * 2
    np.testing.assert_allclose(restored.mean(axis=(0, 1)), 0, atol=1)
    for channel in range(3):
        noisy, result = noisy_color[..., channel], (restored + centre)[..., channel]
        assert db(color[..., channel], result) > db(color[..., channel], noisy) + 3


@pytest.mark.parametrize("value", [np.uint8(0), np.uint8(255), np.uint16(65535), np.float32(-3.7)])
@pytest.mark.parametrize("shape", [(20, 30), (20, 30, 3)])
def test_constants_stay(value, shape):
    assert (denoise(np.full(shape, value)) == value).all()


def test_an_empty_channel_stays_empty(noisy_color):
    assert not denoise(noisy_color * np.uint8([1, 1, 0]))[..., 2].any()


def test_gray_and_alpha_in_all_forms(noisy_gray, noisy_color):
    alpha, plain = noisy_gray[::-1] | 1, denoise(noisy_gray)
    np.testing.assert_array_equal(denoise(noisy_gray[..., None])[..., 0], plain)
    for channels, expected in (
        ([noisy_gray, alpha], [plain, alpha]),
        ([noisy_gray] * 3, [plain] * 3),
        ([noisy_gray] * 3 + [alpha], [plain] * 3 + [alpha]),
        ([noisy_color, alpha], [denoise(noisy_color), alpha]),
    ):
        np.testing.assert_array_equal(denoise(np.dstack(channels)), np.dstack(expected))


def test_models_meet_the_other_kind_of_image(gray, noisy_gray, noisy_color):
    channels = [denoise(noisy_color[..., index]) for index in range(3)]
    np.testing.assert_array_equal(denoise(noisy_color, "fast_unet.gray"), np.dstack(channels))
    assert denoise(noisy_gray, "fast_unet.color").shape == gray.shape


def test_stacks_lists_and_channel_axes(noisy_gray, noisy_color):
    def close(a, b):
        np.testing.assert_allclose(np.float32(a), np.float32(b), atol=1)

    plain = denoise(noisy_gray)
    close(denoise(np.stack([[noisy_gray] * 2] * 2)), [[plain] * 2] * 2)
    close(denoise(np.stack([noisy_color] * 2)), [denoise(noisy_color)] * 2)
    close(denoise(np.dstack([noisy_gray] * 5), channel_axis=-1), np.dstack([plain] * 5))
    first = denoise(noisy_color.transpose(2, 0, 1), channel_axis=0)
    close(first.transpose(1, 2, 0), denoise(noisy_color))
    mixed = [noisy_gray[:30], noisy_color, noisy_gray[:, :17] / 255, noisy_gray[30:60]]
    for together, image in zip(denoise(mixed), mixed, strict=True):
        np.testing.assert_array_equal(together, denoise(image))


def test_a_stack_does_not_flicker(noisy_gray, change_runners):
    change_runners(int8=None)
    stack = np.stack([noisy_gray] * 2).astype(np.uint16)
    stack[1, :20, :20] = 3000
    first, second = denoise(stack).astype(int)
    assert np.abs(first - second)[70:, 70:].max() <= 1


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros((0, 8)), {}, "empty"),
        (np.zeros((8, 8), bool), {}, "bool"),
        (np.zeros((8, 8), complex), {}, "complex"),
        (np.zeros(8), {}, "Pass \\(height, width\\)"),
        ("photo.jpg", {}, "denoise_files"),
        (np.zeros((8, 8)), {"channel_axis": 0}, "pass the axis"),
        (np.zeros((8, 8)), {"strength": 2}, "strength"),
        (np.zeros((8, 8)), {"device": "tpu"}, "device"),
        (np.full((8, 8), 200.0), {"model": "dual_sep_ae.gaussian"}, "image / 255"),
    ],
)
def test_bad_input_names_its_cause(image, options, message):
    with pytest.raises(ValueError, match=message):
        denoise(image, **options)


def test_strength_keeps_grain(noisy_gray):
    image = noisy_gray / 255
    np.testing.assert_allclose(
        denoise(image, strength=0.5), (image + denoise(image)) / 2, atol=1e-6
    )


@seeded
@given(
    st.integers(1, 900),
    st.integers(1, 900),
    st.integers(0, 40),
    st.sampled_from([1, 4, 8]),
)
def test_tiles_cover_each_pixel_once_with_room_around_it(height, width, reach, stride):
    covered = np.zeros((height, width), int)
    for tile in tiles(height, width, pixels=40_000, reach=reach, stride=stride):
        covered[tile.target] += 1
        assert covered[tile.source].size < 46_000
        for source, target, size in zip(tile.source, tile.target, covered.shape, strict=True):
            assert source.start % stride == 0
            assert source.start <= max(0, target.start - reach)
            assert source.stop >= min(size, target.stop + reach)
    assert (covered == 1).all()


class Halve(keras.Model):
    def call(self, x):
        return x / 2


def test_a_model_from_elsewhere_is_padded_and_tiled(noisy_gray, change_runners):
    model, image = foreign_unet(), noisy_gray / np.float32(255)
    np.testing.assert_allclose(
        denoise(image, model), model(image[None, ..., None])[0, ..., 0], atol=1e-6
    )
    whole = denoise(image[:157, :159], model)
    change_runners(tile_pixels=5000)
    np.testing.assert_allclose(denoise(image[:157, :159], model), whole, atol=1e-5)


@pytest.mark.parametrize("shape", [(5, 7), (16, 16), (45, 70)])
def test_fixed_size_and_subclassed_models(noisy_color, shape):
    image = noisy_color[: shape[0], : shape[1]] / 255
    fixed = keras.Sequential([keras.Input((16, 16, 3)), keras.layers.Rescaling(0.5)])
    for model in (fixed, Halve()):
        np.testing.assert_allclose(denoise(image, model), image / 2, atol=1e-6)


def test_a_model_is_followed_as_it_trains_and_then_let_go(noisy_gray):
    paper, small = kdenoise.build_dual_sep_ae(), tiny_unet()
    denoise(noisy_gray, paper), denoise(noisy_gray, small)
    paper.set_weights(kdenoise.load("dual_sep_ae.gaussian").get_weights())
    expected = denoise(noisy_gray, "dual_sep_ae.gaussian")
    np.testing.assert_allclose(denoise(noisy_gray, paper).astype(int), expected, atol=1)
    references = [weakref.ref(paper), weakref.ref(small)]
    del paper, small
    gc.collect()
    assert [reference() for reference in references] == [None, None]


@pytest.mark.parametrize("model", [None, tiny_unet()], ids=["litert", "keras"])
def test_threads(noisy_gray, model):
    images = [noisy_gray[: 20 + 7 * index] for index in range(16)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda image: denoise(image, model), images))
    np.testing.assert_equal(results, [denoise(image, model) for image in images])


def test_one_image_avoids_the_reference_kernel_of_onednn(monkeypatch):
    for name, value in {
        "TF_ENABLE_ONEDNN_OPTS": 1,
        "ONEDNN_MAX_CPU_ISA": "AVX2",
        "ONEDNN_VERBOSE": 1,
    }.items():
        monkeypatch.setenv(name, str(value))
    script = "import kdenoise as k; k.denoise([[0, 1], [2, 3]], k.build_fast_unet((None, None, 1)))"
    assert "convolution,ref:" not in python("-c", script).stdout
