"""Copies of a model that have the same weights and run faster. None is saved as `.keras`.

The autoencoders spend nearly all their time in transposed convolutions, which LiteRT does not
accelerate when sizes vary. So their copies compute those as ordinary convolutions.
"""

from collections.abc import Callable
from itertools import product

import keras
from keras import layers, ops

from kdenoise.architectures.custom_layers import Pad, Tensor, ZeroSumConv2D
from kdenoise.models.builders import AUTOENCODERS, builder_of

_BLOCK = 4  # the autoencoders' outputs have sides that are multiples of this
_WIDE = 32  # with fewer filters, LiteRT takes a slower kernel on AVX-512; zeros make up the number


class PlainTranspose(layers.Conv2DTranspose):
    """An unpadded transposed convolution: square at stride 1, or 3×3 at stride 2."""

    def call(self, inputs: Tensor) -> Tensor:
        kernel = ops.transpose(self.kernel[::-1, ::-1], (0, 1, 3, 2))
        if self.strides[0] == 2:  # each of the four output phases has its own part of the kernel
            phases = []
            for row, column in product((0, 1), repeat=2):
                padded = ops.pad(inputs, ((0, 0), (1 - row, 1), (1 - column, 1), (0, 0)))
                x = ops.conv(padded, kernel[row::2, column::2])
                phases.append(self.activation(x + self.bias))
            return ops.depth_to_space(ops.concatenate(phases, axis=-1), 2)[:, :-1, :-1]
        margins = (self.kernel_size[0] - 1,) * 2
        padded = ops.pad(inputs, ((0, 0), margins, margins, (0, 0)))
        if self.filters > 3:
            spare = (0, max(0, _WIDE - self.filters))
            x = ops.conv(padded, ops.pad(kernel, ((0, 0), (0, 0), (0, 0), spare)))
            return self.activation(x + ops.pad(self.bias, (spare,)))[..., : self.filters]
        # One filter would leave nearly all lanes of a vector unit idle. Shifted copies of the
        # kernel fill them, with a whole block of pixels at a time.
        shifts = [(shift, _BLOCK - 1 - shift) for shift in range(_BLOCK)]
        copies = [ops.pad(kernel, (a, b, (0, 0), (0, 0))) for a in shifts for b in shifts]
        blocks = ops.conv(padded, ops.concatenate(copies, axis=-1), strides=_BLOCK)
        return self.activation(ops.depth_to_space(blocks, _BLOCK) + self.bias)


def _is_autoencoder(model: keras.Model) -> bool:
    blueprint = builder_of(model)
    return blueprint is not None and blueprint[0] in AUTOENCODERS


def _holds_pixels(layer: keras.Layer) -> bool:
    if isinstance(layer, layers.Conv2DTranspose):  # features or logits
        return False
    tensors = keras.tree.flatten([layer.input, layer.output])
    return isinstance(layer, Pad | ZeroSumConv2D) or any(each.shape[-1] <= 3 for each in tensors)


def _copy(model: keras.Model, plain: Callable[[keras.Layer], bool], mixed: bool) -> keras.Model:
    def copy(layer: keras.Layer) -> keras.Layer:
        config, kind = layer.get_config(), type(layer)
        # oneDNN's depthwise gradient is several times slower in bfloat16.
        if mixed and kind is not layers.SeparableConv2D and not _holds_pixels(layer):
            config["dtype"] = "mixed_bfloat16"
        if kind is layers.Conv2DTranspose and plain(layer):
            kind = PlainTranspose if len(set(layer.kernel_size)) == 1 else kind
        return kind.from_config(config)

    clone = keras.models.clone_model(model, clone_function=copy)
    clone.set_weights(model.get_weights())
    return clone


def for_training(model: keras.Model, mixed: bool) -> keras.Model:
    """A copy to train. If `mixed`, it computes in bfloat16, but for layers that hold pixels."""
    # The wider transposed convolutions have faster gradients as they are.
    ours = _is_autoencoder(model)
    return _copy(model, lambda layer: ours and layer.filters <= 3, mixed)


def for_inference(model: keras.Model) -> keras.Model:
    """A fast copy of an autoencoder; any other model as it is."""
    return _copy(model, lambda _: True, mixed=False) if _is_autoencoder(model) else model
