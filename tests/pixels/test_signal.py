"""Dim images keep their light: in all, cell by cell, and through rounding."""

import cv2
import numpy as np
import pytest

from kdenoise import denoise

Y, X = np.mgrid[:256, :256]
CELLS = ((Y % 64 - 32) ** 2 + (X % 64 - 32) ** 2 < 20**2) * (1 + Y // 64 * 4 + X // 64)
# A detector's gain, offset and read noise in photons, and the dtype that it writes.
DETECTORS = [(1, 0, 0, "f4"), (1, 0, 0, "u1"), (1, 0, 0, "u2"), (1, 100, 0.4, "u2")]
DETECTORS += [(37, 500, 0.2, "u2"), (0.01, -3, 1, "f4")]


@pytest.mark.parametrize("photons", [0.2, 0.5, 2, 10, 60])
@pytest.mark.parametrize(("gain", "offset", "read", "dtype"), DETECTORS)
def test_the_signal_is_kept_and_a_blur_is_beaten(photons, gain, offset, read, dtype):
    rng = np.random.default_rng(int(100 * photons + gain))
    truth = photons * cv2.GaussianBlur(np.where(CELLS, 1, 0.05), (0, 0), 1)
    counts = offset + gain * (rng.poisson(truth) + rng.normal(0, read, truth.shape))
    image = (counts if dtype == "f4" else np.rint(counts)).astype(dtype)
    noisy, result = ((each.astype(float) - offset) / gain for each in (image, denoise(image)))

    assert result.sum() == pytest.approx(noisy.sum(), rel=0.03)
    for cell in (np.equal(CELLS, number) for number in range(1, 17)):
        chance = 2.5 * ((photons + read**2) / cell.sum()) ** 0.5
        assert abs(result[cell].mean() - truth[cell].mean()) < 0.03 * photons + 1.5 * chance
    unrounded = (denoise(image.astype(np.float32)) - offset) / gain
    blurs = [cv2.GaussianBlur(noisy, (0, 0), sigma) for sigma in (0.7, 1, 1.5, 2, 3, 4, 6)]
    assert np.std(unrounded - truth) < min(np.std(blur - truth) for blur in blurs)


@pytest.mark.parametrize(("dtype", "scale"), [("u1", 1), ("u2", 200)])
def test_other_images_are_rounded_plainly(noisy_gray, dtype, scale):
    image = noisy_gray.astype(dtype) * scale
    exact = np.clip(denoise(image.astype(np.float32)), 0, None)
    assert np.abs(denoise(image) - exact.clip(max=np.iinfo(dtype).max)).max() <= 0.5
