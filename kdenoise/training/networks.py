"""The network that a run starts with."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import keras
import numpy as np

from kdenoise.architectures.description import image_shape, neighbors_of
from kdenoise.architectures.fast_unet import (
    NEIGHBORS,
    build_fast_unet,
    shape_from_kernels,
    with_neighbors,
)
from kdenoise.datasets.patches import Patches
from kdenoise.models.builders import BUILDERS, builder_of, with_side
from kdenoise.models.loading import load
from kdenoise.objectives.objective import PRESET, SCRATCH, Settings
from kdenoise.objectives.scoring import fixed_batch
from kdenoise.training.calibration import calibrate
from kdenoise.zoo.presets import Preset, default_preset, find

_CALIBRATION_PATCHES = 16


@dataclass(frozen=True)
class Network:
    """A recipe's network: how it is built from scratch, and what may take its place."""

    builder: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    channels: int | None = None  # None follows the images
    like_default_preset: bool = False  # it takes its arguments from that preset
    unpadded: bool = False  # built for the patch's size
    calibrated: bool = False  # see `calibrate`
    any_start: bool = False  # `start` may be a model of another builder

    @property
    def adaptive(self) -> bool:
        """Whether it takes the adaptive pixel range."""
        return self.builder in ("fast_unet", "stack_unet")

    @property
    def neighbors(self) -> int:
        return NEIGHBORS if self.builder == "stack_unet" else 0

    def named(self, settings: Settings) -> keras.Model | None:
        """The model that the user named to start from, if any."""
        if settings.start in (SCRATCH, PRESET):
            return None
        model = load(settings.start)
        if neighbors_of(model) and not self.neighbors:
            raise ValueError(f"{settings.start} takes stacks; only a stack_unet can start from it")
        blueprint = None if self.any_start else builder_of(model)
        if blueprint and blueprint[0] == "fast_unet" and self.neighbors:
            return with_neighbors(model)
        if blueprint and blueprint[0] != self.builder:
            raise ValueError(f"{settings.start} is a {blueprint[0]}, not a {self.builder}")
        return with_side(model, settings.patch_size) if self.unpadded else model

    def unnamed(self, settings: Settings, data: Patches) -> keras.Model:
        """The default preset, or a new network, to suit the data."""
        preset = find(default_preset(data.channels, stack=self.neighbors > 0))
        assert isinstance(preset, Preset)
        if settings.start == PRESET:
            return load(preset.name)
        side = settings.patch_size if self.unpadded else None
        arguments = preset.arguments if self.like_default_preset else self.arguments
        model = BUILDERS[self.builder]((side, side, data.channels), **arguments)
        if self.calibrated:
            calibrate(model, fixed_batch(data, _CALIBRATION_PATCHES)[..., : data.channels])
        return model


def as_in_checkpoint(model: keras.Model, arrays: list[np.ndarray]) -> keras.Model:
    """The network in the shape that a checkpoint has, as a preset's can change between releases."""
    blueprint = builder_of(model)
    if blueprint is None or blueprint[0] != "fast_unet":
        return model
    # A trainer's arrays begin with its counters and its denoiser, whose last kernel is the head.
    shape = image_shape(model)
    first = next((index for index, array in enumerate(arrays) if array.ndim == 4), 0)
    kernels = list(takewhile(lambda array: array.ndim == 4, arrays[first:]))
    while kernels and kernels[-1].shape[-1] != model.weights[-1].shape[-1]:
        kernels.pop()
    if not kernels or [kernel.shape for kernel in kernels] == [w.shape for w in model.weights]:
        return model
    arguments: dict[str, Any] = shape_from_kernels([kernel.shape for kernel in kernels])
    return build_fast_unet(shape, **arguments)
