"""The input pipeline: NumPy batches for `fit`, on any backend.

A batch depends on nothing but the seed and its number, so runs repeat and resume exactly,
and every worker of a cluster sees the same data. Batches are always whole.
"""

from __future__ import annotations

import copy
import math
from itertools import chain
from typing import Any, Self

import keras
import numpy as np
from numpy.random import Generator

from kdenoise.datasets.image_set import ImageSet, is_8_bit, keep_loaded, usual_channels
from kdenoise.datasets.sources import Source, read_pairs, read_stacks
from kdenoise.noise import scenes, world
from kdenoise.noise.fields import turn
from kdenoise.noise.kinds import Noise
from kdenoise.support.threads import cores


class Patches(keras.utils.PyDataset):
    """Batches of square patches, with new patches and new noise in every epoch."""

    def __init__(self, images: ImageSet, batch_size: int, seed: int, steps: int | None) -> None:
        if batch_size < 1:
            raise ValueError(f"batch_size must be at least 1; got {batch_size}")
        # With one worker, Keras has tf.data autotune, and `fit` can stall a minute at its end.
        super().__init__(workers=max(2, min(8, cores() // 2)))
        self.images, self.channels = images, images.channels
        self.batch_size, self.seed, self.steps = batch_size, seed, steps
        self.first = 0  # the number of this epoch's first batch
        self.packed = False

    def sample(self, number: int, rng: Generator) -> np.ndarray:
        """One sample's images, side by side on the channel axis."""
        raise NotImplementedError

    def __len__(self) -> int:
        return self.steps or math.ceil(len(self.images) / self.batch_size)

    def __getitem__(self, index: int) -> Any:
        step = self.first + int(index)
        rng = np.random.default_rng([self.seed, step])
        numbers = range(step * self.batch_size, (step + 1) * self.batch_size)
        batch = np.stack([self.sample(number, rng) for number in numbers])
        return batch if self.packed else tuple(np.split(batch, 2, axis=-1))

    def on_epoch_end(self) -> None:
        self.first += len(self)

    def window(self, first: int, steps: int) -> Self:
        """Exactly these batches, each as one tensor, which `fit` needs on several machines."""
        window = copy.copy(self)
        window.first, window.steps, window.packed = first, steps, True
        return window


class SupervisedPatches(Patches):
    """(noisy, clean) batches."""

    def __init__(
        self,
        images: ImageSet,
        batch_size: int,
        seed: int,
        steps: int | None,
        noise: Noise | None,
        augment: bool,
    ) -> None:
        super().__init__(images, batch_size, seed, steps)
        self.noise, self.augment = noise, augment

    def sample(self, number: int, rng: Generator) -> np.ndarray:
        patch = self.images.patch(number, self.seed, rng)
        if self.augment:
            patch = turn(patch, rng)
        if self.noise is None:
            return patch
        if self.augment and self.noise.kind == "mixed":
            if rng.random() < 0.7:  # many photos are largely sky or blur, which teach little
                other = turn(self.images.patch(number, self.seed + 1, rng), rng)
                patch = max(patch, other, key=scenes.detail)
            level = rng.uniform(self.noise.low, self.noise.high)
            return np.concatenate(world.pair(patch, level, rng), axis=-1, dtype=np.float32)
        return np.concatenate([self.noise(patch, rng), patch], axis=-1)


def supervised_dataset(
    clean: Source,
    noise: str | None = None,
    *,
    noisy: Source | None = None,
    patch_size: int = 100,
    batch_size: int = 16,
    channels: int | None = None,
    clip: bool = True,
    augment: bool = False,
    adaptive: bool = False,
    steps: int | None = None,
    seed: int = 0,
) -> SupervisedPatches:
    """(noisy, clean) batches for `model.fit`, from synthetic noise or from pairs of images.

    Args:
        clean: A folder, a file, an array, or a list of them. Each plane of a stack is a sample.
        noise: The noise to add, such as "gaussian:40" or "speckle:0-0.2"; see `add_noise`.
        noisy: In place of `noise`: the noisy partners of `clean`, by file name or position.
        patch_size: The side of the random square crops.
        batch_size: Over all replicas together.
        channels: 1 or 3. By default, what most of the images have.
        clip: Keep synthetic noise between black and white.
        augment: Turn and flip the patches.
        adaptive: Use the adaptive pixel range, which `fast_unet` takes, and not the nominal one.
        steps: Batches in an epoch. By default, about one pass over all pixels.
        seed: The same seed gives the same batches.

    >>> faces = np.zeros((8, 100, 100), np.uint8)
    >>> noisy, clean = supervised_dataset(faces, "gaussian:40", batch_size=4)[0]
    >>> noisy.shape
    (4, 100, 100, 1)
    """
    if (noise is None) == (noisy is None):
        raise ValueError("give either a noise to add or the noisy images, and not both")
    recipe = None if noise is None else Noise.of(noise, clip=clip)
    if noisy is None:
        stacks, partners = keep_loaded(read_stacks(clean)), None
        # Noise levels are stated against white, and 8-bit images have a known one.
        adaptive = adaptive and not is_8_bit(stacks)
    else:
        both = keep_loaded(chain.from_iterable(read_pairs(noisy, clean)))
        stacks, partners = both[::2], both[1::2]
    images = ImageSet(
        stacks,
        patch_size=patch_size,
        channels=channels or usual_channels(stacks),
        adaptive=adaptive,
        partners=partners,
    )
    return SupervisedPatches(images, batch_size, seed, steps, recipe, augment)
