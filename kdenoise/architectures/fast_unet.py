"""The default denoiser: a blind residual U-Net that never convolves at full resolution."""

from __future__ import annotations

import keras
from keras import layers

from kdenoise.architectures.custom_layers import (
    Crop,
    DepthToSpace,
    Pad,
    Shape,
    Tensor,
    ZeroSumConv2D,
)
from kdenoise.architectures.frame import image_input
from kdenoise.zoo.presets import Weights, load_weights

# By channels: the levels' widths, and the blocks on the way down and up again.
SHAPES = {
    1: ((32, 64, 128), (2, 1, 1, 1, 2)),
    3: ((48, 80, 128), (1, 1, 1, 1, 2)),
}


def _conv(
    filters: int,
    kernel: int,
    name: str,
    gain: float = 1,
    strides: int = 1,
    activation: str | None = None,
) -> keras.Layer:
    return layers.Conv2D(
        filters,
        kernel,
        strides=strides,
        padding="same",
        activation=activation,
        use_bias=False,
        kernel_initializer=keras.initializers.VarianceScaling(gain**2),
        name=name,
    )


def _blocks(x: Tensor, count: int, name: str) -> Tensor:
    """Residual blocks that start near the identity."""
    width = x.shape[-1]
    for block in (f"{name}_{number}" for number in range(1, count + 1)):
        wide = _conv(2 * width, 3, f"{block}_expand", gain=1.4, activation="relu")(x)
        x = layers.Add(name=block)([x, _conv(width, 1, f"{block}_project", gain=0.1)(wide)])
    return x


def build_fast_unet(
    input_shape: Shape = (None, None, 3),
    *,
    weights: Weights = None,
    widths: tuple[int, ...] | None = None,
    blocks: tuple[int, ...] | None = None,
) -> keras.Model:
    """The default denoiser, which needs to be told neither the kind nor the level of noise.

    It has no biases, and its first kernels sum to zero. So `model(a * x + b)` equals
    `a * model(x) + b` for any a > 0 and any b per channel, and a constant image is unchanged.

    Args:
        input_shape: (height, width, 1 or 3), with any sides or None.
        weights: None, "gray", "color", or a file.
        widths: Channels at a half, a quarter, ... of the resolution. By default, the presets'.
        blocks: Residual blocks at each level on the way down, and then on the way up.

    >>> build_fast_unet((None, None, 1), weights="gray").output_shape
    (None, None, None, 1)
    """
    inputs = image_input(input_shape)
    channels = inputs.shape[-1]
    widths, blocks = widths or SHAPES[channels][0], blocks or SHAPES[channels][1]
    if len(blocks) != 2 * len(widths) - 1:
        raise ValueError(f"{len(widths)} levels need {2 * len(widths) - 1} blocks; got {blocks}")

    # The stem uses the margin up.
    x = Pad(2 ** len(widths), margin=2, dtype="float32", name="pad")(inputs)
    x = ZeroSumConv2D(
        widths[0],
        6,
        strides=2,
        use_bias=False,
        kernel_initializer="lecun_normal",
        dtype="float32",
        name="stem",
    )(x)
    skips = []
    for level, width in enumerate(widths):
        if level:
            skips.append(x)
            x = _conv(width, 2, f"down_{level}", strides=2)(x)
        x = _blocks(x, blocks[level], f"encoder_{level}")
    for level in reversed(range(len(skips))):
        x = _conv(4 * widths[level], 1, f"up_{level}", gain=0.5)(x)
        x = layers.Add(name=f"skip_{level}")(
            [skips[level], DepthToSpace(name=f"spread_{level}")(x)]
        )
        x = _blocks(x, blocks[-1 - level], f"decoder_{level}")
    x = DepthToSpace(dtype="float32", name="correction")(
        _conv(4 * channels, 3, "head", gain=0.1)(x)
    )
    x = Crop(dtype="float32", name="crop")([x, inputs])
    outputs = layers.Add(dtype="float32", name="denoised")([inputs, x])
    return load_weights(keras.Model(inputs, outputs, name="fast_unet"), "fast_unet", weights)


def shape_of(layers_by_name: dict[str, keras.Layer]) -> dict[str, tuple[int, ...]]:
    """The `widths` and `blocks` that a model with these layers was built from."""
    names = list(layers_by_name)
    entries = [name for name in names if name == "stem" or name.startswith("down_")]
    levels = range(len(entries))
    parts = [f"encoder_{n}_" for n in levels] + [f"decoder_{n}_" for n in reversed(levels[:-1])]
    expansions = [name for name in names if name.endswith("_expand")]
    return {
        "widths": tuple(layers_by_name[name].filters for name in entries),
        "blocks": tuple(sum(name.startswith(part) for name in expansions) for part in parts),
    }
