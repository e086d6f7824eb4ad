"""`fast_unet` for LiteRT, with half the multiplications in its 3×3 convolutions.

Winograd's F(4, 3) gets four rows of a result from six 1×3 convolutions, where the direct way needs
twelve. That pays only if the rows need no sorting before and after each convolution. So all
features are held as four *phases*, of which phase p has the rows p, p + 4, p + 8 and so on, and
each kind of layer has a rule here that takes and returns phases.

TensorFlow itself is faster on the model as it is, and does not run all of these strides.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import keras
import numpy as np
import tensorflow as tf

from kdenoise.architectures.custom_layers import Crop, DepthToSpace, Tensor, ZeroSumConv2D
from kdenoise.architectures.fast_unet import build_fast_unet
from kdenoise.loading import builder_arguments

# A kernel's three rows as a polynomial, scaled, at 0, 1, -1, 2, -2 and infinity.
_KERNEL_ROWS = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]])


@dataclass(frozen=True)
class _Features:
    """Four phases of one height, which together have a row for every `step` rows of the image."""

    phases: list[Tensor]
    step: int
    stride: int  # the network's, of which the image's height is a multiple
    real: Tensor  # 1 for each row of the image, and 0 for each row of filling below it

    def map(self, function: Callable[[Tensor], Tensor]) -> _Features:
        return replace(self, phases=[function(phase) for phase in self.phases])


def _mix_rows(x: Tensor, weights: tuple[int, ...], stride: int = 1) -> Tensor:
    kernel = np.tile(np.reshape(weights, (-1, 1, 1, 1)), (1, 1, x.shape[-1], 1))
    return tf.nn.depthwise_conv2d(x, kernel.astype(np.float32), (1, stride, 1, 1), "SAME")


def _stem(image: Tensor, kernel: np.ndarray, stride: int) -> _Features:
    """Fills the image with its last row, until the rows of every level divide into phases."""
    margins, block = len(kernel) - 2, 4 * stride
    rows = tf.shape(image)[1] - margins
    filled = (rows + block - 1) // block * block
    image = tf.gather(image, tf.minimum(tf.range(filled + margins), rows + margins - 1), axis=1)
    kernel = kernel - kernel.mean((0, 1))
    phases = [tf.nn.conv2d(image[:, 2 * p :], kernel, (8, 2), "VALID") for p in range(4)]
    return _Features(phases, 2, stride, tf.cast(tf.range(filled) < rows, tf.float32))


def _zero_below(x: _Features) -> list[Tensor]:
    """The phases, with the zeros that "same" padding puts under the last real row."""
    phases = list(x.phases)
    for p in range(0, 4, x.stride // x.step):  # those that the first row of filling can be in
        phases[p] *= tf.reshape(x.real[p * x.step :: 4 * x.step], (1, -1, 1, 1))
    return phases


def _three_by_three(x: _Features, kernel: np.ndarray) -> _Features:
    a, b, c, d = _zero_below(x)
    even_1, odd_1, even_2, odd_2 = d - 4 * b, c - 4 * a, d - b, 2 * (c - a)
    first, last = _mix_rows(d, (4, 1, 0)) - 5 * b, _mix_rows(a, (0, 4, 1)) - 5 * c
    inputs = first, even_1 + odd_1, even_1 - odd_1, even_2 + odd_2, even_2 - odd_2, last
    rows = np.tensordot(_KERNEL_ROWS / 24, kernel, 1).astype(np.float32)
    m = [tf.nn.conv2d(each, row[None], 1, "SAME") for each, row in zip(inputs, rows, strict=True)]
    even_1, odd_1, even_2, odd_2 = m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]
    a, b = m[0] + even_1 + even_2, odd_1 + 2 * odd_2
    c, d = even_1 + 4 * even_2, odd_1 + 8 * odd_2 + m[5]
    return replace(x, phases=[a, b, c, d])


def _down(x: _Features, kernel: np.ndarray) -> _Features:
    """A 2×2 convolution at stride 2."""
    a, b, c, d = (
        tf.nn.conv2d(phase, kernel[p % 2, None], (1, 2), "VALID")
        for p, phase in enumerate(x.phases)
    )
    pairs = a + b, c + d  # the even and the odd rows of the result
    phases = [_mix_rows(pair, pick, 2) for pick in ((1, 0), (0, 1)) for pair in pairs]
    return replace(x, phases=phases, step=2 * x.step)


def _convolve(x: _Features, kernel: np.ndarray) -> _Features:
    if len(kernel) == 1:
        return x.map(lambda phase: tf.nn.conv2d(phase, kernel, 1, "VALID"))
    return _down(x, kernel) if len(kernel) == 2 else _three_by_three(x, kernel)


def _depth_to_space(x: _Features) -> _Features:
    rows = [half for phase in x.phases for half in tf.split(phase, 2, axis=-1)]  # of eight
    phases = [tf.nn.depth_to_space(tf.concat(rows[p::4], axis=-1), 2) for p in range(4)]
    return replace(x, phases=phases, step=x.step // 2)


def _interleave(x: _Features) -> Tensor:
    batch, _, width, channels = keras.ops.shape(x.phases[0])
    return tf.reshape(tf.concat(x.phases, axis=2), (batch, -1, width, channels))


def suits(model: keras.Model) -> bool:
    """Whether this is a `fast_unet` with the layers and weights that its builder gives it."""
    arguments = builder_arguments(model)
    if model.name != "fast_unet" or arguments is None:
        return False
    fresh = build_fast_unet(model.input_shape[1:], **arguments)
    return _outline(fresh) == _outline(model)


def _outline(model: keras.Model) -> list[tuple[str, type, int]]:
    return [(layer.name, type(layer), len(layer.weights)) for layer in model.layers]


def in_phases(model: keras.Model) -> Callable[[Tensor], Tensor]:
    """What a model from `build_fast_unet` computes, as a function to trace and convert."""
    kernels = {each.name: each.get_weights()[0] for each in model.layers if each.weights}
    stride = model.get_layer("pad").multiple

    def apply(layer: keras.Layer, x: Tensor) -> Tensor:
        if isinstance(layer, ZeroSumConv2D):
            return _stem(x, kernels[layer.name], stride)
        if isinstance(layer, keras.layers.Conv2D):
            return _convolve(x, kernels[layer.name]).map(layer.activation)
        if isinstance(layer, DepthToSpace):
            return _depth_to_space(x)
        if isinstance(layer, Crop):
            return layer([_interleave(x[0]), x[1]])
        if isinstance(layer, keras.layers.Add) and isinstance(x[0], _Features):
            return replace(x[0], phases=list(map(tf.add, x[0].phases, x[1].phases)))
        return layer(x)

    def run(noisy: Tensor) -> Tensor:
        values = {id(model.input): noisy}
        for layer in model.layers[1:]:
            inputs = keras.tree.map_structure(lambda tensor: values[id(tensor)], layer.input)
            values[id(layer.output)] = apply(layer, inputs)
        return values[id(model.output)]

    return run
