"""What a Keras denoiser says about itself, whether it is ours or from elsewhere."""

import math

import keras
import numpy as np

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


def _offset_blind_layers(model: keras.Model) -> list[ZeroSumConv2D]:
    nested = [_offset_blind_layers(each) for each in model.layers if isinstance(each, keras.Model)]
    return sum(nested, [layer for layer in model.layers if isinstance(layer, ZeroSumConv2D)])


def neighbors_of(model: keras.Model) -> int:
    """How many planes a model takes beside the one that it denoises."""
    return max((getattr(stem, "neighbors", 0) for stem in _offset_blind_layers(model)), default=0)


def plane_shape(model: keras.Model) -> tuple[int | None, int | None, int | None]:
    """The `image_shape` without the channels of any neighbours."""
    height, width, channels = image_shape(model)
    return height, width, channels and channels // (1 + neighbors_of(model))


def is_adaptive(model: keras.Model) -> bool:
    """Whether a model takes any pixel range: it holds a `fast_unet`'s first layer, and a trial
    shows that scaling and shifting its input does the same to its output."""
    stems = _offset_blind_layers(model)
    if not stems:
        return False
    height, width, channels = image_shape(model)
    shape = (1, height or 16, width or 16, channels or stems[0].kernel.shape[2])
    image = np.random.default_rng(0).random(shape, dtype=np.float32)
    outputs = model(np.concatenate([image, 8 * image - 3]), training=False)
    plain, moved = keras.ops.convert_to_numpy(keras.ops.cast(outputs, "float32"))
    return bool(np.allclose((moved + 3) / 8, plain, atol=0.01))


def total_stride(model: keras.Model) -> tuple[int, bool]:
    """The shift that a network treats like none, and whether it pads its own input to that."""
    steps = getattr(model, "operations", model.layers)
    if pads := [step for step in steps if isinstance(step, Pad)]:
        return pads[0].multiple, True
    inner = [total_stride(step) for step in steps if isinstance(step, keras.Model)]
    own = math.prod(
        max(keras.tree.flatten(getattr(step, "strides", None) or getattr(step, "block_size", 1)))
        for step in steps
        if not type(step).__name__.endswith(("Transpose", "DepthToSpace"))
    )
    if inner and own == 1 and all(pads_itself for _, pads_itself in inner):
        return math.lcm(*(stride for stride, _ in inner)), True
    return min(64, own * math.prod(stride for stride, _ in inner)), False
