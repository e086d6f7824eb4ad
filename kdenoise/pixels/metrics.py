"""Image quality: PSNR and SSIM from scikit-image, and the autoencoder paper's M."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from kdenoise.pixels.axes import Layout, planes
from kdenoise.pixels.ranges import white

SSIM_WINDOW = 7


def _is_tensor(image: Any) -> bool:
    """Keras is not imported for this: if it is not there yet, nothing is its tensor."""
    keras = sys.modules.get("keras")
    if keras is None or isinstance(image, np.ndarray):
        return False
    return keras.ops.is_tensor(image) or keras.backend.is_keras_tensor(image)


def check_ssim_size(sides: Sequence[int], shape: tuple[int, ...]) -> None:
    if min(sides) < SSIM_WINDOW:
        raise ValueError(f"SSIM needs at least 7×7 pixels; got shape {shape}")


def _peak(clean: np.ndarray, data_range: float | None) -> float:
    return white(clean.dtype) if data_range is None else data_range


def psnr(clean: Any, image: Any, *, data_range: float | None = None) -> Any:
    """Peak signal-to-noise ratio in dB. The peak defaults to the white of `clean`'s dtype.

    Arrays give one float. It is also a Keras metric, as in `compile(metrics=[kdenoise.psnr])`:
    a batch of tensors gives a score for each image.

    >>> round(psnr(np.zeros((8, 8)), np.full((8, 8), 0.1)))
    20
    """
    if _is_tensor(image):
        from kdenoise.pixels import tensor_metrics

        return tensor_metrics.psnr(clean, image, data_range)
    with np.errstate(divide="ignore"):
        return float(peak_signal_noise_ratio(clean, image, data_range=_peak(clean, data_range)))


def ssim(clean: Any, image: Any, *, data_range: float | None = None) -> Any:
    """Structural similarity in scikit-image's 7×7 windows, averaged over channels and planes.

    Like `psnr`, it is also a Keras metric.

    >>> ssim(np.eye(8), np.eye(8))
    1.0
    """
    if _is_tensor(image):
        from kdenoise.pixels import tensor_metrics

        return tensor_metrics.ssim(clean, image, data_range)
    layout, peak = Layout.of(clean.shape), _peak(clean, data_range)
    first, second = (
        [plane for stack in layout.stacks(array) for plane in planes(stack)]
        for array in (clean, image)
    )
    check_ssim_size(first[0].shape[:2], clean.shape)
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
