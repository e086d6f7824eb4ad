"""PSNR and SSIM as Keras metrics: one score for each image of a batch, as scikit-image gives it."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from kdenoise.pixels import metrics
from kdenoise.pixels.ranges import white

type Tensor = Any

# A model that was compiled with them names them in its file.
for _function in (metrics.psnr, metrics.ssim):
    keras.saving.register_keras_serializable(package="kdenoise")(_function)


def _on_unit_scale(clean: Tensor, images: Tensor, data_range: float | None) -> list[Tensor]:
    """Both as float32 (batch, height, width, channels), with the peak at 1."""
    dtype = keras.backend.standardize_dtype(clean.dtype)
    peak = data_range or (white(np.dtype(dtype)) if "int" in dtype else 1)
    both = [ops.cast(ops.convert_to_tensor(batch), "float32") / peak for batch in (clean, images)]
    if {len(batch.shape) for batch in both} - {3, 4} or (
        len(images.shape) == 3 and (images.shape[-1] or 5) <= 4
    ):
        raise ValueError(
            "tensors must be batches, of shape (batch, height, width, channels); got "
            f"{clean.shape} and {images.shape}. Score a single image as a NumPy array"
        )
    return [batch if len(batch.shape) == 4 else batch[..., None] for batch in both]


def psnr(clean: Tensor, images: Tensor, data_range: float | None) -> Tensor:
    clean, images = _on_unit_scale(clean, images, data_range)
    return ops.log(ops.mean(ops.square(images - clean), axis=(1, 2, 3))) * (-10 / math.log(10))


def ssim(clean: Tensor, images: Tensor, data_range: float | None) -> Tensor:
    x, y = _on_unit_scale(clean, images, data_range)
    side = metrics.SSIM_WINDOW
    metrics.check_ssim_size([length or side for length in x.shape[1:3]], tuple(x.shape))

    def local(values: Tensor) -> Tensor:
        return ops.average_pool(values, side, strides=1, data_format="channels_last")

    # In float32, the variances would be lost beside a large mean.
    level = ops.mean(x, axis=(1, 2), keepdims=True)
    x, y = x - level, y - level
    mean_x, mean_y, unbiased = local(x), local(y), side**2 / (side**2 - 1)
    variances = unbiased * (local(x * x + y * y) - mean_x * mean_x - mean_y * mean_y)
    covariance = unbiased * (local(x * y) - mean_x * mean_y)
    mean_x, mean_y = mean_x + level, mean_y + level
    brightness = (2 * mean_x * mean_y + 0.01**2) / (mean_x * mean_x + mean_y * mean_y + 0.01**2)
    structure = (2 * covariance + 0.03**2) / (variances + 0.03**2)
    return ops.mean(brightness * structure, axis=(1, 2, 3))
