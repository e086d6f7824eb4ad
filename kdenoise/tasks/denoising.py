"""`denoise`: from arrays to planes, and from each plane to the runner that suits it."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, overload

import numpy as np

from kdenoise.pixels.axes import ChannelAxis, Layout
from kdenoise.pixels.cleaning import Cleaning
from kdenoise.pixels.planes import Plane, planes_in
from kdenoise.pixels.preparing import cleanings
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
    neighbors: bool = True,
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
            the gray or colour `fast_unet`, or `stack_unet` for a plane that has neighbours.
        strength: The share of the noise to remove, from 0 to 1. 0.8 keeps some grain.
        color_strength: The same for the noise in colour alone. By default, `strength`. With
            1 and a low `strength`, colour blotches go and the grain stays.
        neighbors: In a stack, use the planes around each one where they show the same scene.
            False takes each plane on its own, as for a list.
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
    settings = Settings(model, strength, color_strength, device, neighbors)
    if hasattr(image, "map_blocks") and hasattr(image, "rechunk"):
        return _lazily(image, Layout.of(np.shape(image), channel_axis), settings)
    many = isinstance(image, list | tuple) and all(np.ndim(each) >= 2 for each in image)
    arrays = [_as_array(each) for each in (image if many else [image])]
    images = [(array, Layout.of(array.shape, channel_axis)) for array in arrays]
    results = _denoise_laid_out(images, settings)
    return results if many else results[0]


@dataclass(frozen=True)
class Settings:
    """The arguments of `denoise` that do not depend on the image, checked."""

    model: Model | None = None
    strength: float = 1.0
    color_strength: float | None = None
    device: str = "auto"
    neighbors: bool = True

    def __post_init__(self) -> None:
        for name in ("strength", "color_strength"):
            if not 0 <= (getattr(self, name) or 0) <= 1:
                raise ValueError(f"{name} must be from 0 to 1; got {getattr(self, name)!r}")

    def check_model(self) -> None:
        """Raise now what the first image would."""
        if self.model is not None or self.device != "auto":
            self.runner(3)

    def runner(self, channels: int, stack: bool = False) -> Runner:
        model = default_preset(channels, stack) if self.model is None else self.model
        return runner_for(model, self.device)


def _denoise_laid_out(
    images: Sequence[tuple[np.ndarray, Layout]], settings: Settings
) -> list[np.ndarray]:
    """`denoise`, for arrays whose axes are known."""
    for array, _ in images:
        check_numbers(array)
    results = [np.array(array, order="C") for array, _ in images]
    planes = [
        plane
        for (array, layout), result in zip(images, results, strict=True)
        for plane in planes_in(array, layout, result)
    ]
    denoise_planes(planes, settings)
    return [_with_mask_of(array, each) for (array, _), each in zip(images, results, strict=True)]


def denoise_planes(planes: Iterable[Plane], settings: Settings) -> None:
    """Change each plane's `result`."""
    by_kind: dict[tuple[int, bool], list[Plane]] = defaultdict(list)
    for plane in planes:
        plane = plane if settings.neighbors else replace(plane, lines=())
        by_kind[plane.pixels.shape[-1], bool(plane.lines)].append(plane)
    for (channels, in_stack), alike in by_kind.items():
        runner = settings.runner(channels)
        stack_runner = settings.runner(channels, stack=True) if in_stack else runner
        if runner.channels == 1:
            alike = [each for plane in alike for each in plane.channels()]
        jobs = partial(_jobs, settings=settings, runner=stack_runner)
        run_planes(alike, lambda plane: plane.pixels.shape, jobs, runner, stack_runner)


def _jobs(plane: Plane, settings: Settings, runner: Runner) -> Iterator[Cleaning]:
    colour = settings.strength if settings.color_strength is None else settings.color_strength
    for job in cleanings(plane, runner.adaptive, (settings.strength, colour)):
        yield job.find_neighbors(runner.neighbors)


def _lazily(array: Any, layout: Layout, settings: Settings) -> Any:
    """For a Dask array. Each block is made to hold whole planes, and their neighbours."""
    check_numbers(array)
    settings.check_model()
    whole = array.rechunk({axis: -1 for axis, letter in enumerate(layout.axes) if letter in "YXS"})
    split = [axis for axis, blocks in enumerate(whole.numblocks) if blocks > 1]
    reach = settings.runner(1, stack=True).neighbors if split and settings.neighbors else 0
    depth = {axis: min(reach, array.shape[axis]) for axis in split}
    block = partial(_block, layout=layout, settings=settings, depth=depth)
    meta = np.empty((0,) * array.ndim, array.dtype)
    return whole.map_overlap(block, depth, boundary="none", meta=meta)


def _block(
    block: np.ndarray,
    layout: Layout,
    settings: Settings,
    depth: dict[int, int],
    block_info: Any = None,
) -> np.ndarray:
    """Denoise a block's own planes, and not those that Dask has lent it and will cut off again."""
    own = {}
    for axis, lent in depth.items():
        at, blocks = (block_info[0][key][axis] for key in ("chunk-location", "num-chunks"))
        own[axis] = range(lent * (at > 0), block.shape[axis] - lent * (at < blocks - 1))
    result = np.array(block, order="C")
    denoise_planes(planes_in(block, layout, result, own), settings)
    return _with_mask_of(block, result)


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
