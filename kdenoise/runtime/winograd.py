"""`fast_unet` for LiteRT, with half the multiplications in its 3×3 convolutions.

Winograd's F(4, 3) gets four rows of a result from six 1×3 convolutions, where the direct way needs
twelve. That pays only if the rows need no sorting before and after each convolution. So all
features are held as four `phases`, and each kind of layer has a rule here that takes and returns
them.

TensorFlow itself is faster on the model as it is, and does not run all of these strides.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import keras
import numpy as np
import tensorflow as tf

from kdenoise.architectures.custom_layers import DepthToSpace, Tensor, ZeroSumConv2D
from kdenoise.architectures.fast_unet import build_fast_unet
from kdenoise.models.loading import builder_arguments
from kdenoise.runtime.phases import Features, Strip, WholeImage, mix_rows
from kdenoise.runtime.strips import LAG, MARGIN

# A kernel's three rows as a polynomial, scaled, at 0, 1, -1, 2, -2 and infinity.
_KERNEL_ROWS = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]])


def _stem(image: Tensor, kernel: np.ndarray) -> Features:
    phases = [tf.nn.conv2d(image[:, 2 * p :], kernel, (8, 2), "VALID") for p in range(4)]
    return Features(phases, step=2)


def _three_by_three(x: Features, kernel: np.ndarray, source: WholeImage) -> Features:
    above, a, b, c, d, below = (source.rows(x, row - source.wait) for row in range(-1, 5))
    even_1, odd_1, even_2, odd_2 = d - 4 * b, c - 4 * a, d - b, 2 * (c - a)
    first, last = 4 * (above - b) + even_2, below - c - 2 * odd_2
    inputs = first, even_1 + odd_1, even_1 - odd_1, even_2 + odd_2, even_2 - odd_2, last
    rows = np.tensordot(_KERNEL_ROWS / 24, kernel, 1).astype(np.float32)
    m = [tf.nn.conv2d(each, row[None], 1, "SAME") for each, row in zip(inputs, rows, strict=True)]
    even_1, odd_1, even_2, odd_2 = m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]
    a, b = m[0] + even_1 + even_2, odd_1 + 2 * odd_2
    c, d = even_1 + 4 * even_2, odd_1 + 8 * odd_2 + m[5]
    return Features([a, b, c, d], x.step, x.lag + source.wait)


def _down(x: Features, kernel: np.ndarray, source: WholeImage) -> Features:
    """A 2×2 convolution at stride 2."""
    x = source.delayed(x, x.lag + x.lag % 2)
    a, b, c, d = (
        tf.nn.conv2d(phase, kernel[p % 2, None], (1, 2), "VALID")
        for p, phase in enumerate(x.phases)
    )
    pairs = a + b, c + d  # the even and the odd rows of the result
    phases = [mix_rows(pair, pick, 2) for pick in ((1, 0), (0, 1)) for pair in pairs]
    return Features(phases, 2 * x.step, x.lag // 2)


def _convolve(x: Features, kernel: np.ndarray, source: WholeImage) -> Features:
    if len(kernel) == 1:
        return x.map(lambda phase: tf.nn.conv2d(phase, kernel, 1, "VALID"))
    return (_down if len(kernel) == 2 else _three_by_three)(x, kernel, source)


def _depth_to_space(x: Features) -> Features:
    rows = [half for phase in x.phases for half in tf.split(phase, 2, axis=-1)]  # of eight
    phases = [tf.nn.depth_to_space(tf.concat(rows[p::4], axis=-1), 2) for p in range(4)]
    return Features(phases, x.step // 2, 2 * x.lag)


def _add(x: Features, later: Features, source: WholeImage) -> Features:
    x = source.delayed(x, later.lag)
    return replace(x, phases=list(map(tf.add, x.phases, later.phases)))


def _head(
    model: keras.Model, kernels: dict[str, np.ndarray], padded: Tensor, source: WholeImage
) -> Features:
    """The result of the layer "head", from that of "pad"."""

    def apply(layer: keras.Layer, x: Tensor) -> Features:
        if isinstance(layer, ZeroSumConv2D):
            return _stem(x, kernels[layer.name])
        if isinstance(layer, keras.layers.Conv2D):
            return _convolve(x, kernels[layer.name], source).map(layer.activation)
        return _depth_to_space(x) if isinstance(layer, DepthToSpace) else _add(x[0], x[1], source)

    names = [layer.name for layer in model.layers]
    values = {id(model.get_layer("stem").input): padded}
    for layer in model.layers[names.index("stem") : names.index("head") + 1]:
        inputs = keras.tree.map_structure(lambda tensor: values[id(tensor)], layer.input)
        values[id(layer.output)] = apply(layer, inputs)
    return values[id(model.get_layer("head").output)]


def _kernels(model: keras.Model) -> dict[str, np.ndarray]:
    kernels = {each.name: each.get_weights()[0] for each in model.layers if each.weights}
    return {**kernels, "stem": ZeroSumConv2D.centred(kernels["stem"]).numpy()}


def suits(model: keras.Model) -> bool:
    """Whether this is a `fast_unet` with the layers and weights that its builder gives it."""
    arguments = builder_arguments(model)
    if model.name != "fast_unet" or arguments is None:
        return False
    fresh = build_fast_unet(model.input_shape[1:], **arguments)
    return _outline(fresh) == _outline(model)


def _outline(model: keras.Model) -> list[tuple[str, type, int]]:
    return [(layer.name, type(layer), len(layer.weights)) for layer in model.layers]


def for_whole_images(model: keras.Model) -> Callable[[Tensor], Tensor]:
    """What a model from `build_fast_unet` computes, as a function to trace and convert."""
    kernels, pad = _kernels(model), model.get_layer("pad")

    def run(noisy: Tensor) -> Tensor:
        # Fill the image with its last row, until the rows of every level divide into phases.
        padded, block = pad(noisy), 4 * pad.multiple
        height = tf.shape(padded)[1] - 2 * MARGIN
        filled = (height + block - 1) // block * block
        rows = tf.minimum(tf.range(filled + 2 * MARGIN), height + 2 * MARGIN - 1)
        source = WholeImage(tf.cast(tf.range(filled) < height, tf.float32), pad.multiple)
        change = _depth_to_space(_head(model, kernels, tf.gather(padded, rows, axis=1), source))
        batch, _, width, channels = keras.ops.shape(change.phases[0])
        whole = tf.reshape(tf.concat(change.phases, axis=2), (batch, -1, width, channels))
        return noisy + model.get_layer("crop")([whole, noisy])

    return run


def for_strips(model: keras.Model) -> tf.types.experimental.ConcreteFunction:
    """The same, traced as the function that `strips` describes."""
    kernels, shapes = _kernels(model), {"noisy": model.input_shape, "real": (None,)}

    def run(noisy: Tensor, real: Tensor, **earlier: Tensor) -> dict[str, Tensor]:
        source = Strip(real, model.get_layer("pad").multiple, earlier)
        head = source.delayed(_head(model, kernels, noisy, source), LAG // 2)
        shapes.update(source.shapes)
        return {"change": tf.concat(_depth_to_space(head).phases, axis=2), **source.kept}

    for _ in range(2):  # the first trace adds the kept rows to `shapes`
        inputs = {name: tf.TensorSpec(shape, name=name) for name, shape in shapes.items()}
        traced = tf.function(run, autograph=False).get_concrete_function(**inputs)
    return traced
