"""`denoise`: from arrays to planes, and from each plane to the runner that suits it."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, overload

import numpy as np

from kdenoise.pixels.axes import ChannelAxis, Layout, drop_equal_channels
from kdenoise.pixels.preparing import Plane, cleanings
from kdenoise.pixels.ranges import check_numbers
from kdenoise.runtime.opening import Model, runner_for
from kdenoise.runtime.planning import run_planes
from kdenoise.runtime.runner import Runner
from kdenoise.zoo.presets import default_preset

_PILLOW_MODES = ("L", "LA", "RGB", "RGBA", "I", "F")  # whose values are amounts of light


@overload
def denoise(image: np.ndarray, model: Model | None = None, **options: Any) -> np.ndarray: ...
@overload
def denoise(
    image: Sequence[np.ndarray], model: Model | None = None, **options: Any
) -> list[np.ndarray]: ...
def denoise(  # type: ignore[misc]
    image: np.ndarray | Sequence[np.ndarray],
    model: Model | None = None,
    *,
    strength: float = 1.0,
    color_strength: float | None = None,
    channel_axis: ChannelAxis = "auto",
    device: str = "auto",
) -> np.ndarray | list[np.ndarray]:
    """Return a denoised copy of an image, with the same shape, dtype and units.

    Args:
        image: Integers or floats of any size, in RGB order; a stack; or a list of images.
            With the default model, floats may be on any scale. Alpha is left as it is.
            NaN, Inf, masked and fully transparent pixels are missing: they come back as they
            were, and do not affect their neighbours. A Dask array gives a lazy Dask array.
        model: A preset's name, a `.keras` or `.tflite` file, or a Keras model. By default,
            `fast_unet.gray` or `fast_unet.color`, whichever suits the image.
        strength: The share of the noise to remove, from 0 to 1. 0.8 keeps some grain.
        color_strength: The same for the noise in colour alone. By default, `strength`. With
            1 and a low `strength`, colour blotches go and the grain stays.
        channel_axis: As in scikit-image: the axis of the channels, or None for gray planes.
            By default, a last axis of at most 4 is channels, and other axes stack planes. Only
            then is the last of two or four channels alpha.
        device: "gpu" runs presets through Keras on a GPU, and "cpu" keeps Keras models off it.

    >>> noisy = np.random.default_rng(0).normal(100, 20, (64, 64)).astype(np.uint8)
    >>> bool(denoise(noisy).std() < 4)
    True
    """
    if isinstance(image, str | os.PathLike):
        raise ValueError(f"denoise takes arrays, and denoise_files takes paths; got {image!r}")
    settings = Settings(model, strength, color_strength, device)
    if hasattr(image, "map_blocks") and hasattr(image, "rechunk"):
        return _lazily(image, Layout.of(np.shape(image), channel_axis), settings)
    many = isinstance(image, list | tuple) and all(np.ndim(each) >= 2 for each in image)
    arrays = [_as_array(each) for each in (image if many else [image])]
    images = [(array, Layout.of(array.shape, channel_axis)) for array in arrays]
    results = denoise_laid_out(images, settings)
    return results if many else results[0]


@dataclass(frozen=True)
class Settings:
    """The arguments of `denoise` that do not depend on the image, checked."""

    model: Model | None = None
    strength: float = 1.0
    color_strength: float | None = None
    device: str = "auto"

    def __post_init__(self) -> None:
        for name in ("strength", "color_strength"):
            if not 0 <= (getattr(self, name) or 0) <= 1:
                raise ValueError(f"{name} must be from 0 to 1; got {getattr(self, name)!r}")

    def check_model(self) -> None:
        """Raise now what the first image would."""
        if self.model is not None or self.device != "auto":
            runner_for(default_preset(3) if self.model is None else self.model, self.device)


def denoise_laid_out(
    images: Sequence[tuple[np.ndarray, Layout]], settings: Settings
) -> list[np.ndarray]:
    """`denoise`, for arrays whose axes are known."""
    for array, _ in images:
        check_numbers(array)
    chosen = None if settings.model is None else runner_for(settings.model, settings.device)
    results = [np.array(array, order="C") for array, _ in images]
    by_runner: dict[Runner, list[Plane]] = defaultdict(list)
    for (array, layout), result in zip(images, results, strict=True):
        for plane in _planes(array, layout, result):
            channels = plane.pixels.shape[-1]
            runner = chosen or runner_for(default_preset(channels), settings.device)
            by_runner[runner] += plane.channels() if runner.channels == 1 else [plane]
    colour = settings.strength if settings.color_strength is None else settings.color_strength
    for runner, planes in by_runner.items():
        jobs = partial(cleanings, adaptive=runner.adaptive, strengths=(settings.strength, colour))
        run_planes(planes, lambda plane: plane.pixels.shape, jobs, runner)
    return [_with_mask_of(array, each) for (array, _), each in zip(images, results, strict=True)]


def _lazily(array: Any, layout: Layout, settings: Settings) -> Any:
    """For a Dask array. Each block is made to hold whole planes, and needs no other."""
    check_numbers(array)
    settings.check_model()
    whole = array.rechunk({axis: -1 for axis, letter in enumerate(layout.axes) if letter in "YXS"})
    return whole.map_blocks(_block, layout, settings, meta=np.empty((0,) * array.ndim, array.dtype))


def _block(block: np.ndarray, layout: Layout, settings: Settings) -> np.ndarray:
    return denoise_laid_out([(block, layout)], settings)[0]


def _as_array(image: Any) -> np.ndarray:
    mode = getattr(image, "mode", None) if hasattr(image, "getpalette") else None  # Pillow's
    if mode and mode.partition(";")[0] not in _PILLOW_MODES:
        plain = "L" if mode == "1" else "RGB"
        image = image.convert("RGBA" if image.has_transparency_data else plain)
    return image if np.ma.isMaskedArray(image) else np.asarray(image)


def _with_mask_of(array: np.ndarray, result: np.ndarray) -> np.ndarray:
    if not isinstance(array, np.ma.MaskedArray):
        return result
    return np.ma.MaskedArray(result, array.mask.copy(), fill_value=array.fill_value)


def _planes(array: np.ndarray, layout: Layout, result: np.ndarray) -> Iterator[Plane]:
    pixels, mask = np.asarray(array), np.ma.getmask(array)
    stacks = layout.stacks(pixels)
    masks = [None] * len(stacks) if mask is np.ma.nomask else layout.stacks(np.asarray(mask))
    parts = zip(stacks, layout.stacks(result), masks, layout.opacity(pixels), strict=True)
    for stack, target, masked, alpha in parts:
        for index in np.ndindex(stack.shape[:-3]):
            missing = None if masked is None else masked[index]
            # An alpha of zero throughout is a channel that its writer did not use.
            if alpha is not None and alpha[index].any() and not alpha[index].all():
                missing = (alpha[index] == 0) | (False if missing is None else missing)
            yield Plane(drop_equal_channels(stack[index], missing), target[index], missing)
