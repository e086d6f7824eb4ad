"""Initial weights that let a picture through.

With Keras's own, contrast fades at each layer of a deep network without skips. The first updates
of the biases then outweigh it, the ReLUs die, and the network returns plain gray for good.
"""

import keras
import numpy as np
from keras import ops


def calibrate(model: keras.Model, images: np.ndarray) -> None:
    """Give each layer that has a bias a mean of 0 and a deviation of 1 before its activation."""
    for layer in model.layers:
        if getattr(layer, "bias", None) is None:
            continue
        activation, layer.activation = layer.activation, keras.activations.linear
        try:
            values = ops.convert_to_numpy(keras.Model(model.input, layer.output)(images))
        finally:
            layer.activation = activation
        means = values.mean(axis=(0, 1, 2))
        deviation = float((values - means).std())
        gain = 1 / deviation if deviation > 1e-5 else 1.0  # flat images tell nothing
        kernel = layer.weights[-2]
        kernel.assign(kernel * gain)
        layer.bias.assign((layer.bias - means) * gain)
