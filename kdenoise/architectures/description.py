"""What can be read off a Keras denoiser, whether it is ours or from elsewhere."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import keras

from kdenoise.architectures.custom_layers import Pad, ZeroSumConv2D


def image_shape(model: keras.Model) -> tuple[int | None, int | None, int | None]:
    """The (height, width, channels) that a model takes; None where it does not say."""
    shape = getattr(model, "input_shape", None) or (None,) * 4
    if isinstance(shape, list | dict) or len(shape) != 4:
        raise ValueError(
            f"a denoiser takes one (batch, height, width, channels) input; this one takes {shape}"
        )
    built_for = (model.get_build_config() or {}).get("input_shape") or (None,)
    return shape[1], shape[2], shape[3] or built_for[-1]


def is_adaptive(model: keras.Model) -> bool:
    """Whether a model takes the adaptive pixel range, as those that ignore offsets do."""
    return any(isinstance(layer, ZeroSumConv2D) for layer in model.layers)


def _steps(model: keras.Model) -> Iterator[Any]:
    for step in getattr(model, "operations", model.layers):
        yield from _steps(step) if isinstance(step, keras.Model) else [step]


def total_stride(model: keras.Model) -> tuple[int, bool]:
    """The shift that a network treats like none, and whether it pads its own input to that."""
    pads = [layer for layer in model.layers if isinstance(layer, Pad)]
    if pads:
        return pads[0].multiple, True
    factors = [
        max(keras.tree.flatten(getattr(step, "strides", None) or getattr(step, "block_size", 1)))
        for step in _steps(model)
        if not type(step).__name__.endswith(("Transpose", "DepthToSpace"))
    ]
    return min(64, math.prod(factors)), False
