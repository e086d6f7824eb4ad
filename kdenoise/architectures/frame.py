"""What the builders share: the input's checks, and the padding around a network's body."""

from collections.abc import Callable
from typing import Any

import keras

from kdenoise.architectures.custom_layers import Crop, Pad, Shape, Tensor
from kdenoise.support.forks import refuse_if_forked


def image_input(input_shape: Shape, neighbors: int = 0) -> Any:
    """The `keras.Input` for a (height, width, channels) shape, and as many more such planes."""
    refuse_if_forked()
    fits = (
        isinstance(input_shape, tuple | list)
        and len(input_shape) == 3
        and all(side is None or side > 0 for side in input_shape[:2])
        and input_shape[2] in (1, 3)
    )
    if not fits:
        raise ValueError(
            "input_shape must be (height, width, channels), with sides that are positive or "
            f"None and 1 or 3 channels; got {input_shape!r}"
        )
    *sides, channels = input_shape
    return keras.Input((*sides, (channels or 0) * (1 + neighbors)), name="noisy")


def frame(
    inputs: Tensor, multiple: int, margin: int = 0
) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """Pad the input, and return it with the function that crops a result to match.

    Static sides that the body takes as they are get neither: that is the paper's own graph.
    """
    if all(side and side % multiple == 0 and side > 2 * margin for side in inputs.shape[1:3]):
        return inputs, lambda x: x
    padded = Pad(multiple, margin, dtype="float32", name="pad")(inputs)
    return padded, lambda x: Crop(margin, dtype="float32", name="crop")([x, inputs])
