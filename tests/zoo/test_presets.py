"""One contract for every row of the presets' table."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest
import scipy.ndimage
import skimage.data
from conftest import ROOT, SAVED

import kdenoise
from kdenoise.architectures.description import is_adaptive, total_stride
from kdenoise.runtime.opening import runner_for
from kdenoise.runtime.tiling import measure_reach
from kdenoise.zoo.presets import find

# A noise, and the least PSNR on a crop of scikit-image's astronaut: about 0.2 dB under the score.
FLOORS = {
    "fast_unet.color": ("gaussian:25", 31),
    "fast_unet.gray": ("gaussian:25", 29.2),
    "fast_unet.large": ("gaussian:25", 31.1),
    "stack_unet.color": ("gaussian:25", 30.75),
    "stack_unet.gray": ("gaussian:25", 29.05),
    "n2bec.gaussian": ("gaussian:25", 30.8),
    "n2bec.impulse": ("impulse:0.15", 33.6),
    "n2bec.rain": ("rain", 33.5),
    "n2bec.speckle": ("speckle:0.1", 27.4),
    "ae.gaussian": ("gaussian:40", 26.5),
    "ae.impulse": ("impulse:0.3", 29.3),
    "ae.poisson": ("poisson", 31.6),
    "ae.speckle": ("speckle:0.2", 25.2),
    "dual_ae.gaussian": ("gaussian:40", 26.6),
    "dual_ae.impulse": ("impulse:0.3", 30.4),
    "dual_ae.poisson": ("poisson", 31.9),
    "dual_ae.speckle": ("speckle:0.2", 25.5),
    "dual_sep_ae.gaussian": ("gaussian:40", 26.7),
    "dual_sep_ae.blur": ("blur:1.5", 32.2),
    "dual_sep_ae.impulse": ("impulse:0.3", 31.1),
    "dual_sep_ae.poisson": ("poisson", 31.9),
    "dual_sep_ae.speckle": ("speckle:0.2", 25.4),
    "sep_ae.gaussian": ("gaussian:40", 26.3),
    "sep_ae.impulse": ("impulse:0.3", 26.4),
    "sep_ae.poisson": ("poisson", 30.7),
    "sep_ae.speckle": ("speckle:0.2", 24.6),
}


def rainy(image):
    drops = np.random.default_rng(0).random(image.shape[:2]) < 0.005
    streaks = scipy.ndimage.gaussian_filter(drops * 1500.0, (7, 0.6))
    return np.clip(image + streaks[..., None], 0, 255).astype(np.uint8)


@pytest.fixture(scope="module", params=kdenoise.list_presets(), ids=lambda preset: preset.name)
def preset(request):
    return request.param


@pytest.fixture(scope="module")
def model(preset):
    return kdenoise.load(preset.name)


def test_keras_and_the_runner_give_the_stored_output(preset, model):
    stored = np.load(SAVED / f"{preset.name}.npz")
    np.testing.assert_allclose(model(stored["noisy"]), stored["denoised"], atol=2e-5)
    result = runner_for(preset.name).network(stored["noisy"])
    np.testing.assert_allclose(result, stored["denoised"], atol=2e-5)


def test_psnr_floor(preset, color):
    noise, floor = FLOORS[preset.name]
    clean = color if preset.channels == 3 else color[..., 1]
    degraded = {"noisy": rainy(clean)} if noise == "rain" else {"noise": noise}
    report = kdenoise.evaluate(preset.name, clean, **degraded)
    assert report.psnr > floor > report.noisy_psnr


def test_the_row_describes_the_network(preset, model):
    assert (preset.adaptive, preset.stride) == (is_adaptive(model), total_stride(model)[0])
    network = runner_for(preset.name).network
    assert measure_reach(network, model.input_shape[-1], preset.stride) <= preset.reach


def test_the_row_is_complete_and_documented(preset):
    pages = ("presets", "quality", "stacks", "dual_autoencoder")
    page = "".join((ROOT / "docs" / f"{name}.md").read_text("utf-8") for name in pages)
    assert preset.command.startswith("kdenoise train")
    assert preset.scores
    for text in (
        preset.data,
        preset.terms,
        *preset.command.splitlines(),
        *map("{:.2f}".format, preset.scores.values()),
    ):
        assert text in page


def test_tiled_equals_whole(preset, change_runners):
    clean = skimage.data.astronaut()[:381, :403] / np.float32(255)
    noisy = kdenoise.add_noise(clean if preset.channels == 3 else clean[..., 0], seed=0)
    change_runners(tile_pixels=2 * noisy.size, int8=None)
    whole = kdenoise.denoise(noisy, preset.name)
    change_runners(tile_pixels=30_000, int8=None)
    np.testing.assert_allclose(kdenoise.denoise(noisy, preset.name), whole, atol=1e-5)


@pytest.mark.parametrize("kind", ["gray", "color"])
def test_the_large_preset_is_better_than_the_default_on_impulses(kind, request):
    clean = request.getfixturevalue(kind)
    usual, large = (kdenoise.evaluate(m, clean, "impulse:0.15") for m in (None, "fast_unet.large"))
    assert large.psnr > usual.psnr


def test_builders_take_a_tag():
    built = kdenoise.build_dual_sep_ae(weights="gaussian").get_weights()
    np.testing.assert_equal(built, kdenoise.load("dual_sep_ae.gaussian").get_weights())
    with pytest.raises(ValueError, match=r"needs input_shape=\(height, width, 1\)"):
        kdenoise.build_fast_unet(weights="gray")


@pytest.mark.parametrize("name", ["ae", "sep_ae", "dual_ae", "dual_sep_ae"])
def test_a_preset_also_denoises_in_the_papers_unpadded_graph(name, color):
    clean = color[None, 30:130, 30:130, 1:2] / np.float32(255)
    noisy = kdenoise.add_noise(clean, "gaussian", 40, seed=0)
    model = getattr(kdenoise, f"build_{name}")(weights="gaussian")
    assert kdenoise.psnr(clean, model.predict_on_batch(noisy)) > kdenoise.psnr(clean, noisy) + 4


def test_unknown_names_list_the_known_ones():
    with pytest.raises(ValueError, match=r"fast_unet\.gray"):
        kdenoise.load("fast_unet.grey")
    with pytest.raises(FileNotFoundError, match=r"mine\.keras"):
        kdenoise.load("mine.keras")


def test_the_list_shows_as_a_table_at_a_prompt():
    presets = kdenoise.list_presets()
    header, *lines = repr(presets).splitlines()
    assert header.split() == ["name", "for"]
    assert [line.split()[0] for line in lines] == [preset.name for preset in presets]


def test_wrong_checksum():
    preset = dataclasses.replace(kdenoise.list_presets()[0], sha256={".weights.h5": "0"})
    with pytest.raises(ValueError, match="wrong checksum"):
        preset.path()


@pytest.mark.parametrize("name", ["m.keras", "m.weights.h5"])
def test_foreign_and_truncated_weights(name):
    model = kdenoise.build_sep_ae()
    (model.save if name.endswith("keras") else model.save_weights)(name)
    for other in (kdenoise.build_ae, kdenoise.build_dual_sep_ae):
        with pytest.raises(ValueError, match="does not hold the weights"):
            other(weights=name)
    Path(name).write_bytes(Path(name).read_bytes()[:5000])
    with pytest.raises(ValueError, match="damaged"):
        kdenoise.build_sep_ae(weights=name)


def test_half_of_a_dual_autoencoder_is_not_a_single_one():
    with pytest.raises(ValueError, match="does not hold the weights"):
        kdenoise.build_sep_ae(weights=find("dual_sep_ae.gaussian").path())


def test_truncated_and_unsafe_models():
    import keras

    keras.Sequential([keras.Input((8, 8, 1)), keras.layers.Lambda(lambda x: x)]).save("m.keras")
    with pytest.raises(ValueError, match="Lambda"):
        kdenoise.load("m.keras")
    Path("m.keras").write_bytes(Path("m.keras").read_bytes()[:500])
    with pytest.raises(ValueError, match="truncated"):
        kdenoise.load("m.keras")
