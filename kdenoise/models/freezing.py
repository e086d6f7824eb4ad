"""A Keras model as a TensorFlow function whose weights are constants.

That form is what TensorFlow 2.6 can load. It is also the one that oneDNN runs at full speed
on a batch of one, where variables can send it to a reference kernel 200 times slower.
"""

from collections.abc import Callable

import keras
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from kdenoise.architectures.custom_layers import Shape, Tensor
from kdenoise.models.fast_copies import for_inference


def signature(shape: Shape) -> list[tf.TensorSpec]:
    return [tf.TensorSpec((None, *shape), tf.float32, name="noisy")]


def freeze(model: keras.Model, shape: Shape) -> Callable[[Tensor], Tensor]:
    """The model's inference on batches of this (height, width, channels)."""
    model = for_inference(model)
    traced = tf.function(lambda noisy: tf.cast(model(noisy, training=False), tf.float32))
    constant = convert_variables_to_constants_v2(traced.get_concrete_function(*signature(shape)))
    return lambda noisy: constant(tf.convert_to_tensor(noisy))[0]
