"""Muon for convolutional networks. `keras.optimizers.Muon` gives every kernel to AdamW."""

import math
from typing import Any

import keras
from keras import ops

from kdenoise.architectures.custom_layers import Tensor

_MOST_PIXEL_CHANNELS = 12  # RGB, before a depth-to-space
_VARIANCE_DECAY = 0.99


def orthogonalize(matrix: Tensor) -> Tensor:
    """Bring a matrix's singular values near 1, by five Newton-Schulz steps.

    The steps work on the small Gram matrix. Rounding errors grow there, and with a GPU's TF32
    five steps in a row diverge, so the Gram matrix is computed anew after the first two.
    """
    if matrix.shape[0] < matrix.shape[1]:
        return ops.transpose(orthogonalize(ops.transpose(matrix)))
    matrix = matrix / (ops.sqrt(ops.sum(ops.square(matrix))) + 1e-12)
    identity = ops.eye(matrix.shape[1])
    for steps in (2, 3):
        gram, product = ops.matmul(ops.transpose(matrix), matrix), None
        for step in range(steps):
            factor = 3.4445 * identity - 4.7750 * gram + 2.0315 * ops.matmul(gram, gram)
            product = factor if product is None else ops.matmul(product, factor)
            if step < steps - 1:
                gram = ops.matmul(factor, ops.matmul(gram, factor))
        matrix = ops.matmul(matrix, product)
    return matrix


def _is_hidden_kernel(variable: Any) -> bool:
    return len(variable.shape) >= 2 and min(variable.shape[-2:]) > _MOST_PIXEL_CHANNELS


@keras.saving.register_keras_serializable(package="kdenoise")
class Muon(keras.optimizers.Optimizer):
    """Orthogonalises each hidden kernel's update as a (height × width × in, out) matrix.

    Vectors, depthwise kernels and the layers that touch pixels get Adam. Both take the same
    learning rate; 3e-3 is a good start.

    >>> model = keras.Sequential([keras.layers.Conv2D(16, 3)])
    >>> model.compile(Muon(3e-3), "mse")
    """

    def __init__(self, learning_rate: Any = 3e-3, momentum: float = 0.9, **kwargs: Any) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.momentum = momentum

    def build(self, variables: list[Any]) -> None:
        if self.built:
            return
        super().build(variables)
        self._means = [self.add_variable_from_reference(v, "mean") for v in variables]
        self._variances = [
            None if _is_hidden_kernel(v) else self.add_variable_from_reference(v, "variance")
            for v in variables
        ]

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        index, beta = self._get_variable_index(variable), self.momentum
        mean = beta * self._means[index] + (1 - beta) * gradient
        self.assign(self._means[index], mean)
        if self._variances[index] is None:
            shape = (math.prod(variable.shape[:-1]), variable.shape[-1])
            ahead = ops.reshape(beta * mean + (1 - beta) * gradient, shape)
            # This scale gives the update about the size that Adam's has.
            update = ops.reshape(orthogonalize(ahead), variable.shape) * (0.2 * max(shape) ** 0.5)
        else:
            decay, step = _VARIANCE_DECAY, ops.cast(self.iterations + 1, "float32")
            variance = decay * self._variances[index] + (1 - decay) * ops.square(gradient)
            self.assign(self._variances[index], variance)
            update = mean / (1 - beta**step) / (ops.sqrt(variance / (1 - decay**step)) + 1e-8)
        self.assign_sub(variable, ops.cast(learning_rate, variable.dtype) * update)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "momentum": self.momentum}


@keras.saving.register_keras_serializable(package="kdenoise")
class FlatThenLinear(keras.optimizers.schedules.LearningRateSchedule):
    """A short warm-up, `peak` until 30 % of the run, and then a straight line to zero."""

    def __init__(self, peak: float, total_steps: int) -> None:
        self.peak, self.total_steps = peak, total_steps

    def __call__(self, step: Tensor) -> Tensor:
        step = ops.cast(step, "float32")
        rising = (step + 1) / (1 + min(200, 0.03 * self.total_steps))
        falling = (1 - step / self.total_steps) / 0.7
        return self.peak * ops.clip(ops.minimum(rising, falling), 0, 1)

    def get_config(self) -> dict[str, Any]:
        return {"peak": self.peak, "total_steps": self.total_steps}
