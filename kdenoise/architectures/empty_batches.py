"""A guard for TensorFlow's depthwise convolution, whose gradient is garbage on an empty batch.

Under tf.distribute, a short last batch can leave a replica with no image. The guard goes on the
layer and not on a subclass, so that the model is still saved as stock Keras layers.
"""

import keras

from kdenoise.architectures.custom_layers import Tensor


def guard_empty_batches(model: keras.Model) -> keras.Model:
    """Make the model's separable convolutions safe to train on several replicas."""
    if keras.backend.backend() == "tensorflow":
        for layer in model.layers:
            if type(layer) is keras.layers.SeparableConv2D:
                _guard(layer)
    return model


def _guard(layer: keras.Layer) -> None:
    import tensorflow as tf

    def call(inputs: Tensor) -> Tensor:
        if tf.distribute.get_strategy().num_replicas_in_sync == 1:
            return type(layer).call(layer, inputs)
        # An empty batch gets one black image, which is cut off again and so has no gradient.
        shape = tf.shape(inputs)
        filler = tf.zeros([1 - tf.minimum(shape[0], 1), *tf.unstack(shape[1:])], inputs.dtype)
        return type(layer).call(layer, tf.concat([inputs, filler], 0))[: shape[0]]

    layer.call = call
