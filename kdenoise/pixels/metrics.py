"""Image quality: PSNR and SSIM from scikit-image, and the autoencoder paper's M."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from kdenoise.pixels.axes import Layout, planes
from kdenoise.pixels.ranges import white


def _peak(clean: np.ndarray, data_range: float | None) -> float:
    return white(clean.dtype) if data_range is None else data_range


def psnr(clean: np.ndarray, image: np.ndarray, *, data_range: float | None = None) -> float:
    """Peak signal-to-noise ratio in dB. The peak defaults to the white of `clean`'s dtype.

    >>> round(psnr(np.zeros((8, 8)), np.full((8, 8), 0.1)))
    20
    """
    with np.errstate(divide="ignore"):
        return float(peak_signal_noise_ratio(clean, image, data_range=_peak(clean, data_range)))


def ssim(clean: np.ndarray, image: np.ndarray, *, data_range: float | None = None) -> float:
    """Structural similarity in scikit-image's 7×7 windows, averaged over channels and planes.

    >>> ssim(np.eye(8), np.eye(8))
    1.0
    """
    layout, peak = Layout.of(clean.shape), _peak(clean, data_range)
    first, second = (
        [plane for stack in layout.stacks(array) for plane in planes(stack)]
        for array in (clean, image)
    )
    if min(first[0].shape[:2]) < 7:
        raise ValueError(f"SSIM needs at least 7×7 pixels; got shape {clean.shape}")
    scores = [
        structural_similarity(a, b, data_range=peak, channel_axis=-1)
        for a, b in zip(first, second, strict=True)
    ]
    return float(np.mean(scores))


def ssim_mode(scores: Iterable[float]) -> int:
    """M: the most frequent SSIM in whole percent; the lowest, where several tie.

    >>> ssim_mode([0.801, 0.799, 0.95])
    80
    """
    percents, counts = np.unique(np.rint(100 * np.fromiter(scores, float)), return_counts=True)
    return int(percents[counts.argmax()])
