"""The input pipeline: NumPy batches for `fit`, on any backend.

A batch depends on nothing but the seed and its number, so runs repeat and resume exactly,
and every machine of a cluster sees the same data. Batches are always whole.
"""

import copy
import math
from itertools import chain
from typing import Any, Self

import keras
import numpy as np

from kdenoise.datasets.image_set import ImageSet, is_8_bit, keep_loaded, usual_channels
from kdenoise.datasets.samplers import PairSampler, Sampler
from kdenoise.datasets.sources import Source, read_pairs, read_stacks
from kdenoise.datasets.workers import BatchMaker
from kdenoise.noise.kinds import Noise


class Patches(keras.utils.PyDataset):
    """A sampler's batches of square patches, with new patches and new noise in every epoch."""

    def __init__(self, sampler: Sampler, batch_size: int, seed: int, steps: int | None) -> None:
        if batch_size < 1:
            raise ValueError(f"batch_size must be at least 1; got {batch_size}")
        self.maker = BatchMaker(sampler)
        # With one worker, Keras has tf.data autotune, and `fit` can stall a minute at its end.
        super().__init__(workers=max(2, self.maker.processes))
        self.batch_size, self.seed, self.steps = batch_size, seed, steps
        self.first = 0  # the number of this epoch's first batch
        self.packed = False  # one tensor for each batch, and not (input, target)

    @property
    def sampler(self) -> Any:
        return self.maker.sampler

    @property
    def images(self) -> ImageSet:
        return self.sampler.images

    @property
    def channels(self) -> int:
        return self.images.channels

    def __len__(self) -> int:
        return self.steps or math.ceil(len(self.images) / self.batch_size)

    def __getitem__(self, index: int) -> Any:
        batch = self.maker.batch(self.first + int(index), self.batch_size, self.seed)
        return batch if self.packed else self.split(batch)

    def split(self, batch: np.ndarray) -> tuple[np.ndarray, ...]:
        """A sampler's batch as the network's input and its target."""
        return tuple(np.split(batch, [self.sampler.input_channels], axis=-1))

    def on_epoch_end(self) -> None:
        self.first += len(self)

    def with_sampler(self, sampler: Sampler) -> Patches:
        return Patches(sampler, self.batch_size, self.seed, self.steps)

    def window(self, first: int, steps: int) -> Self:
        """Exactly these batches, each as one tensor, which `fit` needs on several machines."""
        window = copy.copy(self)
        window.first, window.steps, window.packed = first, steps, True
        return window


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
    gray_share: float = 0,
    neighbors: int = 0,
    adaptive: bool = False,
    steps: int | None = None,
    seed: int = 0,
) -> Patches:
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
        gray_share: With `augment` and "mixed" noise, the share of colour samples that are
            made gray, in three equal channels.
        neighbors: For `stack_unet`: how many planes to make up around each patch, by moving and
            changing it. They follow the noisy patch on the channel axis.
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
    if neighbors and noisy is not None:
        raise ValueError(
            "a stack_unet learns from clean images and a noise to add, and not from pairs; "
            "for pairs, train fast_unet"
        )
    if noisy is None:
        added = Noise.of(str(noise), clip=clip)
        stacks, partners = keep_loaded(read_stacks(clean)), None
        added.warn_if_faint(stacks[0].pixels.dtype)
        # Noise levels are stated against white, and 8-bit images have a known one.
        adaptive = adaptive and not is_8_bit(stacks)
    else:
        both = keep_loaded(chain.from_iterable(read_pairs(noisy, clean)))
        stacks, partners, added = both[::2], both[1::2], None
    images = ImageSet(
        stacks,
        patch_size=patch_size,
        channels=channels or usual_channels(stacks),
        adaptive=adaptive,
        partners=partners,
    )
    sampler = PairSampler(images, added, augment, gray_share, neighbors)
    return Patches(sampler, batch_size, seed, steps)
