"""Making a model from elsewhere fit for export at any size."""

import keras
import tensorflow as tf

from kdenoise.architectures.custom_layers import Tensor
from kdenoise.architectures.description import image_shape, total_stride
from kdenoise.architectures.frame import frame


class _Resize(keras.layers.UpSampling2D):
    """Keras upsamples by repeating, which neither LiteRT nor ONNX converts when sides vary."""

    def call(self, inputs: Tensor) -> Tensor:
        return tf.image.resize(inputs, tf.shape(inputs)[1:3] * self.size, "nearest")


def _repeats(layer: keras.Layer) -> bool:
    return type(layer) is keras.layers.UpSampling2D and layer.interpolation == "nearest"


def _convertible(layer: keras.Layer) -> keras.Layer:
    return _Resize.from_config(layer.get_config()) if _repeats(layer) else layer


def exportable(model: keras.Model) -> keras.Model:
    """The same function, with padding inside its graph. Our own networks need no change."""
    shape, (stride, pads_itself) = image_shape(model), total_stride(model)
    if pads_itself or stride == 1 or any(shape[:2]):
        return model
    if hasattr(model, "inputs") and any(map(_repeats, model.layers)):
        model = keras.models.clone_model(model, clone_function=_convertible)
    inputs = keras.Input(shape, name="noisy")
    padded, crop = frame(inputs, stride)
    return keras.Model(inputs, crop(model(padded)))
