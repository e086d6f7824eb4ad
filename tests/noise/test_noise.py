import json

import numpy as np
import pytest
from conftest import db
from PIL import Image
from scipy.stats import ks_2samp
from skimage.filters import gaussian
from skimage.util import random_noise

import kdenoise
from kdenoise.noise import world
from kdenoise.noise.kinds import KINDS


@pytest.mark.parametrize(
    ("kind", "level", "theirs"),
    [
        ("gaussian", 40, {"mode": "gaussian", "var": (40 / 255) ** 2}),
        ("poisson", None, {"mode": "poisson"}),
        ("speckle", 0.2, {"mode": "speckle", "var": 0.2}),
        ("impulse", 0.3, {"mode": "s&p", "amount": 0.3}),
    ],
)
def test_noise_is_distributed_as_in_scikit_image(color, kind, level, theirs):
    clean = color / 255
    ours = kdenoise.add_noise(clean, kind, level, seed=0) - clean
    reference = random_noise(clean, rng=1, **theirs) - clean
    assert ks_2samp(ours.round(5).ravel(), reference.round(5).ravel()).statistic < 0.01


def test_blur_is_gaussian(gray):
    blurred = kdenoise.add_noise(gray / 255, "blur", 1.5)
    np.testing.assert_allclose(blurred, gaussian(gray / 255, 1.5, mode="mirror"), atol=1e-4)


def test_camera_noise_is_correlated_over_pixels_and_channels():
    flat = np.full((128, 128, 3), 0.5)
    noises = [kdenoise.add_noise(flat, "camera", 8, seed=seed) - 0.5 for seed in range(8)]
    assert 4 < 255 * np.mean([noise.std() for noise in noises]) < 12
    for first, second in ((np.s_[1:], np.s_[:-1]), (np.s_[..., 0], np.s_[..., 1])):
        assert (
            np.mean([np.corrcoef(n[first].ravel(), n[second].ravel())[0, 1] for n in noises]) > 0.3
        )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float64])
def test_seeded_and_keeps_shape_dtype_and_alpha(kind, dtype):
    image = (
        np.random.default_rng(0).random((9, 11, 4)) * (1 if dtype is np.float64 else 255)
    ).astype(dtype)
    noisy = kdenoise.add_noise(image, kind, seed=3)
    assert (noisy.shape, noisy.dtype) == (image.shape, image.dtype)
    np.testing.assert_array_equal(noisy, kdenoise.add_noise(image, kind, seed=3))
    np.testing.assert_array_equal(noisy[..., 3], image[..., 3])
    assert not np.array_equal(noisy, image)


def test_each_plane_draws_its_level_from_a_range():
    noisy = kdenoise.add_noise(np.zeros((30, 40, 40)), "gaussian:10-50", seed=0, clip=False)
    sigmas = 255 * noisy.std(axis=(1, 2))
    assert 9 < sigmas.min() < 18
    assert 42 < sigmas.max() < 53


@pytest.mark.parametrize("noise", ["gauss", "gaussian:x", "gaussian:-3", "impulse:30", "blur:3-1"])
def test_bad_noise(noise):
    with pytest.raises(ValueError, match="must be"):
        kdenoise.add_noise(np.zeros((4, 4)), noise)


def test_evaluate_scores_each_image_and_sums_up(gray, color):
    report = kdenoise.evaluate(lambda image: image, [gray, color], "gaussian", 25.5, clip=False)
    assert [round(image.noisy_psnr) for image in report.images] == [20, 20]
    assert report.psnr == pytest.approx(np.mean([image.psnr for image in report.images]))
    assert json.loads(report.to_json())["summary"]["m"] == report.m
    assert "mean of 2" in str(report)
    assert "<table>" in report._repr_html_()


def test_evaluate_pairs_by_name_across_formats_and_depths(tmp_path, gray, noisy_gray):
    for folder, name, pixels in (("n", "a.png", noisy_gray), ("c", "a.tif", gray * np.uint16(257))):
        (tmp_path / folder).mkdir()
        Image.fromarray(pixels).save(f"{folder}/{name}")
    report = kdenoise.evaluate(None, "c", noisy="n")
    assert report.noisy_psnr == pytest.approx(db(gray, noisy_gray), abs=1e-3)
    assert report.psnr == pytest.approx(db(gray, kdenoise.denoise(noisy_gray)), abs=0.05)
    Image.fromarray(gray).save("c/b.png")
    with pytest.raises(ValueError, match=r"unpaired.*b\.png"):
        kdenoise.evaluate(None, "c", noisy="n")


@pytest.mark.parametrize("kind", ["phone", "film"])
def test_the_level_of_a_camera_is_about_its_sigma_and_its_grain_is_coarse(kind):
    flat = np.full((96, 96, 3), 0.5)
    noises = [kdenoise.add_noise(flat, kind, 12, seed=seed) - 0.5 for seed in range(12)]
    assert 7 < 255 * np.median([noise.std() for noise in noises]) < 15
    assert np.median([np.corrcoef(n[1:].ravel(), n[:-1].ravel())[0, 1] for n in noises]) > 0.35


@pytest.mark.parametrize("seed", range(8))
def test_a_microscope_gives_the_light_that_it_got(seed):
    noisy = kdenoise.add_noise(np.full((300, 300), 0.5), "microscope", 2, seed=seed, clip=False)
    assert noisy.mean() == pytest.approx(0.5, rel=0.04)
    assert noisy.std() > 0.12


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("side", [16, 33])
def test_the_training_world_gives_pairs_from_clean_to_very_noisy(color, channels, side):
    patch, rng = color[:side, :side, :channels] / np.float32(255), np.random.default_rng(0)
    before = patch.copy()
    pairs = np.array([world.pair(patch, 75, rng) for _ in range(500)])
    assert (pairs.shape[1:], pairs.dtype) == ((2, *patch.shape), np.float32)
    sigmas = (pairs[:, 0] - pairs[:, 1]).std(axis=(1, 2, 3))
    assert np.isfinite(sigmas).all()
    assert 0.01 < np.mean(sigmas == 0) < 0.1 < np.mean(sigmas > 0.1)
    np.testing.assert_array_equal(patch, before)
