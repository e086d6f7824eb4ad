"""The custom layers. Saved models name these classes and their configs, so both must stay."""

from typing import Any

import keras
from keras import ops

from kdenoise.pixels.axes import round_up

type Tensor = Any
type Shape = tuple[int | None, ...]


@keras.saving.register_keras_serializable(package="kdenoise")
class Pad(keras.layers.Layer):
    """Mirrors an image out to sides that are a multiple of `multiple`, plus `margin` all round."""

    def __init__(self, multiple: int, margin: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.multiple = multiple
        self.margin = margin

    def call(self, images: Tensor) -> Tensor:
        # A dynamic `ops.pad` does not run in LiteRT, and cannot mirror more than the image.
        for axis in (1, 2):
            size = ops.shape(images)[axis]
            padded = (size + self.multiple - 1) // self.multiple * self.multiple
            period = ops.maximum(2 * size - 2, 1)
            index = ops.abs(ops.arange(padded + 2 * self.margin, dtype="int32") - self.margin)
            index = index % period
            images = ops.take(images, ops.minimum(index, period - index), axis=axis)
        return images

    def compute_output_shape(self, shape: Shape) -> Shape:
        sides = (side and round_up(side, self.multiple) + 2 * self.margin for side in shape[1:3])
        return (shape[0], *sides, shape[3])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "multiple": self.multiple, "margin": self.margin}


@keras.saving.register_keras_serializable(package="kdenoise")
class Crop(keras.layers.Layer):
    """Undoes `Pad`: given [padded, original], cuts the first to the sides of the second."""

    def __init__(self, margin: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.margin = margin

    def call(self, inputs: list[Tensor]) -> Tensor:
        padded, original = inputs
        _, height, width, _ = ops.shape(original)
        start = self.margin
        return padded[:, start : start + height, start : start + width, :]

    def compute_output_shape(self, shapes: list[Shape]) -> Shape:
        return (*shapes[1][:3], shapes[0][3])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "margin": self.margin}


@keras.saving.register_keras_serializable(package="kdenoise")
class ZeroSumConv2D(keras.layers.Conv2D):
    """A convolution whose kernels sum to zero in each channel, so it sees no constant offset."""

    def centred(self, kernel: Tensor) -> Tensor:
        return kernel - ops.mean(kernel, (0, 1), keepdims=True)

    def convolution_op(self, inputs: Tensor, kernel: Tensor) -> Tensor:
        return super().convolution_op(inputs, self.centred(kernel))


@keras.saving.register_keras_serializable(package="kdenoise")
class NeighborConv2D(ZeroSumConv2D):
    """Takes a plane and then its `neighbors`, side by side on the channel axis.

    It is a `ZeroSumConv2D` of the plane plus a convolution of each neighbour's difference from
    it. So a neighbour that is a copy of the plane adds nothing.
    """

    def __init__(self, *args: Any, neighbors: int, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.neighbors = neighbors

    def centred(self, kernel: Tensor) -> Tensor:
        own, *others = ops.split(kernel, 1 + self.neighbors, axis=2)
        return ops.concatenate([super().centred(own) - sum(others), *others], axis=2)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "neighbors": self.neighbors}


@keras.saving.register_keras_serializable(package="kdenoise")
class FirstChannels(keras.layers.Layer):
    """Keeps a plane, and drops the neighbours that follow it on the channel axis."""

    def __init__(self, channels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.channels = channels

    def call(self, planes: Tensor) -> Tensor:
        return planes[:, :, :, : self.channels]

    def compute_output_shape(self, shape: Shape) -> Shape:
        return (*shape[:3], self.channels)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "channels": self.channels}


@keras.saving.register_keras_serializable(package="kdenoise")
class DepthToSpace(keras.layers.Layer):
    """Doubles the height and the width, with a quarter of the channels."""

    def call(self, features: Tensor) -> Tensor:
        return ops.depth_to_space(features, 2)

    def compute_output_shape(self, shape: Shape) -> Shape:
        batch, height, width, channels = shape
        return (batch, height and 2 * height, width and 2 * width, channels and channels // 4)
