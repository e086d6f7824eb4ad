"""The default denoiser: a blind residual U-Net that never convolves at full resolution."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import layers

from kdenoise.architectures.custom_layers import (
    Crop,
    DepthToSpace,
    FirstChannels,
    NeighborConv2D,
    Pad,
    Shape,
    Tensor,
    ZeroSumConv2D,
)
from kdenoise.architectures.frame import image_input
from kdenoise.zoo.weights import Source, Weights, load_weights, stored_shapes

# By channels: the levels' widths, and the blocks on the way down and up again.
SHAPES = {
    1: ((32, 64, 128), (2, 1, 1, 1, 2)),
    3: ((48, 80, 128), (1, 1, 1, 1, 2)),
}
NEIGHBORS = 8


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
        weights: None, "gray", "color", "large" (for 3 channels), or a file.
        widths: Channels at a half, a quarter, ... of the resolution. By default, what
            `weights` has, or without weights (32, 64, 128) for gray and (48, 80, 128) for colour.
        blocks: Residual blocks at each level on the way down, and then on the way up.

    >>> build_fast_unet((None, None, 1), weights="gray").output_shape
    (None, None, None, 1)
    """
    return _build("fast_unet", input_shape, 0, weights, widths, blocks)


def build_stack_unet(
    input_shape: Shape = (None, None, 3),
    *,
    weights: Weights = None,
    neighbors: int = NEIGHBORS,
    widths: tuple[int, ...] | None = None,
    blocks: tuple[int, ...] | None = None,
) -> keras.Model:
    """A `fast_unet` that denoises one plane of a stack, and also sees the planes around it.

    Its input holds the plane and then its neighbours, nearest first, side by side on the channel
    axis. They should be aligned with the plane. Copies of the plane stand for missing ones.

    Args:
        input_shape: That of one plane: (height, width, 1 or 3), with any sides or None.
        weights: None, "gray", "color", or a file.
        neighbors: How many further planes it takes.
        widths: As in `build_fast_unet`.
        blocks: As in `build_fast_unet`.

    >>> model = build_stack_unet((None, None, 1), neighbors=4)
    >>> model.input_shape, model.output_shape
    ((None, None, None, 5), (None, None, None, 1))
    """
    if neighbors < 1:
        raise ValueError(f"neighbors must be at least 1; got {neighbors}")
    return _build("stack_unet", input_shape, neighbors, weights, widths, blocks)


def with_neighbors(model: keras.Model, neighbors: int = NEIGHBORS) -> keras.Model:
    """A `stack_unet` that gives the results of this `fast_unet`, until it is trained."""
    stem, *rest = model.get_weights()
    shape: dict[str, Any] = shape_from_kernels(kernel.shape for kernel in (stem, *rest))
    wider = build_stack_unet(model.input_shape[1:], neighbors=neighbors, **shape)
    wider.set_weights([np.concatenate([stem, *[0 * stem] * neighbors], axis=2), *rest])
    return wider


def _build(
    name: str,
    input_shape: Shape,
    neighbors: int,
    weights: Weights,
    widths: tuple[int, ...] | None,
    blocks: tuple[int, ...] | None,
) -> keras.Model:
    inputs = image_input(input_shape, neighbors)
    channels = inputs.shape[-1] // (1 + neighbors)
    if weights is not None and not (widths and blocks):
        stored = _stored_shape(name, weights)
        widths, blocks = widths or stored["widths"], blocks or stored["blocks"]
    widths, blocks = widths or SHAPES[channels][0], blocks or SHAPES[channels][1]
    if len(blocks) != 2 * len(widths) - 1:
        raise ValueError(f"{len(widths)} levels need {2 * len(widths) - 1} blocks; got {blocks}")

    # The stem uses the margin up.
    x = Pad(2 ** len(widths), margin=2, dtype="float32", name="pad")(inputs)
    stem = partial(NeighborConv2D, neighbors=neighbors) if neighbors else ZeroSumConv2D
    x = stem(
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
    plane = FirstChannels(channels, dtype="float32", name="plane")(inputs) if neighbors else inputs
    x = Crop(dtype="float32", name="crop")([x, plane])
    outputs = layers.Add(dtype="float32", name="denoised")([plane, x])
    return load_weights(keras.Model(inputs, outputs, name=name), name, weights)


def shape_from_kernels(kernels: Iterable[Sequence[int]]) -> dict[str, tuple[int, ...]]:
    """The `widths` and `blocks` of a network whose kernels have these shapes, in its order."""
    widths, blocks, previous = [], [0], 0
    for size, _, _, filters in kernels:
        if size in (6, 2):  # the stem, or a step down
            widths.append(filters)
        if size == 1 and previous == 3:  # the second half of a block
            blocks[-1] += 1
        elif size in (2, 1):  # a step down or up
            blocks.append(0)
        previous = size
    return {"widths": tuple(widths), "blocks": tuple(blocks)}


def _stored_shape(builder: str, weights: Source) -> dict[str, tuple[int, ...]]:
    stored = stored_shapes(builder, weights)
    stem = "zero_sum_conv2d" if builder == "fast_unet" else "neighbor_conv2d"
    if stem not in stored:
        raise ValueError(f"{weights} does not hold the weights of a {builder}")
    names = [stem, "conv2d", *(f"conv2d_{number}" for number in range(1, len(stored)))]
    return shape_from_kernels(stored[name][0] for name in names if name in stored)
