"""From whatever a Keras user passes to `N2BeC.fit`, to batches of X, Y_b and c."""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, count, islice
from typing import Any

import keras
import numpy as np
from numpy.random import Generator

from kdenoise.datasets.blur_sampler import blurred_target
from kdenoise.datasets.image_set import keep_loaded
from kdenoise.datasets.patches import Patches
from kdenoise.datasets.sources import Stack, read_stacks, stock_photos, with_channels
from kdenoise.objectives.n2bec_data import N2BeCPatches, n2bec_patches
from kdenoise.pixels.axes import planes, round_up
from kdenoise.pixels.ranges import PixelRange, to_unit

_BATCH_SIZE, _PATCH_SIZE = 16, 64
_VALIDATION_SAMPLES = 64


@dataclass(frozen=True)
class Form:
    """The batches that a trainer needs."""

    height: int | None
    width: int | None
    channels: int
    blur: str
    adaptive: bool
    replicas: int


def for_training(
    noisy: Any, clean: Any, batch_size: int | None, form: Form, seed: int = 0
) -> Patches | Iterator[np.ndarray]:
    """Random patches of images that are all at hand, or else an endless stream of batches."""
    if noisy is None:
        raise ValueError("N2BeC needs noisy images")
    noisy, clean = _as_array(noisy), _as_array(clean)
    rng = np.random.default_rng(seed)
    if not _is_at_hand(noisy):
        if clean is not None:
            raise ValueError("with a dataset, the clean images go inside it, and not in `y`")
        return noisy if isinstance(noisy, Patches) else _from_batches(noisy, form, rng)
    stacks = keep_loaded(read_stacks(noisy))
    others = _stock() if clean is None else keep_loaded(read_stacks(clean))
    size = round_up(batch_size or _BATCH_SIZE, form.replicas)
    smallest = min(min(stack.pixels.shape[-3:-1]) for stack in (*stacks, *others))
    side = form.height or min(_PATCH_SIZE, smallest)
    if form.height == form.width and side <= smallest:
        return n2bec_patches(stacks, others, side, size, form.channels)
    # The denoiser's own sides are not a patch that all images have.
    images, references = _images(stacks, form), _images(others, form)
    pairs = ((_any(images, rng), _any(references, rng)) for _ in count())
    return _batched(pairs, size, (form.height or side, form.width or side), form, rng)


def for_validation(data: Any, form: Form) -> Any:
    """True pairs in the denoiser's range, or else one fixed array of synthetic samples."""
    if isinstance(data, tuple | list) and len(data) in (2, 3) and _is_pair(data):
        noisy, clean = (_unit_batch(_as_array(part), form) for part in data[:2])
        if noisy.shape != clean.shape:
            raise ValueError(
                f"validation pairs must have one shape; got {noisy.shape} and {clean.shape}"
            )
        return noisy, clean
    if _is_tf_dataset(data) and isinstance(data.element_spec, tuple):
        return data.map(lambda *pair: tuple(_unit_tensor(part) for part in pair[:2]))
    if isinstance(data, keras.utils.PyDataset) and isinstance(data[0], tuple):
        return data
    batches = for_training(data, None, None, form)
    if isinstance(batches, N2BeCPatches):
        sampler = batches.prepared(form.blur, form.adaptive).sampler
        return sampler.batch(0, _VALIDATION_SAMPLES, batches.seed)
    return np.stack(list(islice(chain.from_iterable(batches), _VALIDATION_SAMPLES)))


def split_off(noisy: Any, share: float) -> tuple[Any, Any]:
    """Keras's `validation_split`: the last of the noisy images are not trained on."""
    noisy = _as_array(noisy)
    kept = int(len(noisy) * (1 - share)) if np.ndim(noisy) == 4 else 0
    if not (kept and kept < len(noisy)):
        raise ValueError(
            "validation_split needs an array of (images, height, width, channels), with images "
            f"on both sides of the split; got a split of {share} and shape {np.shape(noisy)}"
        )
    return noisy[:kept], noisy[kept:]


def _is_pair(data: tuple[Any, ...] | list[Any]) -> bool:
    """A tuple is a pair, as in Keras. So is a list of two batches, but not one of two images."""
    return isinstance(data, tuple) or all(len(getattr(part, "shape", ())) == 4 for part in data)


def _is_at_hand(images: Any) -> bool:
    return isinstance(images, np.ndarray | str | os.PathLike | list | tuple)


def _is_tf_dataset(data: Any) -> bool:
    tf = sys.modules.get("tensorflow")
    return tf is not None and isinstance(data, tf.data.Dataset)


def _as_array(data: Any) -> Any:
    return keras.ops.convert_to_numpy(data) if keras.ops.is_tensor(data) else data


@cache
def _stock() -> list[Stack]:
    return list(read_stacks(stock_photos()))


def _unit_batch(images: Any, form: Form) -> np.ndarray:
    each = [to_unit(plane) for stack in read_stacks(images) for plane in planes(stack.pixels)]
    if len({image.shape[:2] for image in each}) > 1:
        raise ValueError("validation pairs must all have one size")
    return np.stack([with_channels(image, form.channels) for image in each])


def _unit_tensor(images: Any) -> Any:
    import tensorflow as tf

    images = tf.cast(images, tf.float32) / (images.dtype.max if images.dtype.is_integer else 1)
    return images[..., None] if images.shape.rank == 3 else images


type Image = tuple[np.ndarray, PixelRange]


def _images(stacks: Iterable[Stack], form: Form) -> list[Image]:
    ranged = ((stack.pixels, PixelRange.of(stack.pixels, form.adaptive)) for stack in stacks)
    return [(plane, pixel_range) for pixels, pixel_range in ranged for plane in planes(pixels)]


def _any(images: list[Image], rng: Generator) -> Image:
    return images[rng.integers(len(images))]


def _from_batches(source: Iterable[Any], form: Form, rng: Generator) -> Iterator[np.ndarray]:
    """Whole batches of the size and the sides of the source's first, over and over."""
    stock = cache(lambda: _images(_stock(), form))

    def unpack(element: Any) -> list[tuple[Image, Image]]:
        parts = element[:2] if isinstance(element, tuple | list) else [element]
        noisy, *clean = (_images(read_stacks(np.asarray(part)), form) for part in parts)
        return [(image, _any(clean[0] if clean else stock(), rng)) for image in noisy]

    def elements() -> Iterator[list[tuple[Image, Image]]]:
        while True:
            sized = isinstance(source, keras.utils.PyDataset) and source.num_batches
            one_pass = iter((source[i] for i in range(sized)) if sized else source)  # type: ignore[index]
            first = next(one_pass, None)
            if first is None:
                raise ValueError("the dataset is empty, or has run out; N2BeC goes round it again")
            yield from map(unpack, chain([first], one_pass))

    batches = elements()
    first = next(batches)
    height, width = first[0][0][0].shape[:2]
    sides = (form.height or height, form.width or width)
    size = round_up(len(first), form.replicas)
    return _batched(chain(first, chain.from_iterable(batches)), size, sides, form, rng)


def _batched(
    pairs: Iterator[tuple[Image, Image]],
    size: int,
    sides: tuple[int, int],
    form: Form,
    rng: Generator,
) -> Iterator[np.ndarray]:
    def fitted(pixels: np.ndarray, pixel_range: PixelRange) -> np.ndarray:
        """A random part with these sides. A smaller image is mirrored out."""
        spare = np.subtract(pixels.shape[:2], sides)
        top, left = rng.integers(np.maximum(spare, 0) + 1)
        part = pixel_range.to_model(pixels[top : top + sides[0], left : left + sides[1]])
        missing = [(0, max(0, -extra)) for extra in spare]
        return np.pad(with_channels(part, form.channels), [*missing, (0, 0)], "symmetric")

    def sample(noisy: Image, clean: Image) -> np.ndarray:
        image = fitted(*noisy)
        return np.concatenate([image, blurred_target(image, form.blur), fitted(*clean)], axis=-1)

    while True:
        yield np.stack([sample(*pair) for pair in islice(pairs, size)])
