"""Samplers say what one training sample is. They need no Keras, so worker processes start fast."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from kdenoise.datasets.image_set import ImageSet
from kdenoise.datasets.sources import Stack
from kdenoise.noise import motion, scenes, world
from kdenoise.noise.fields import turn
from kdenoise.noise.kinds import Noise


@dataclass(frozen=True)
class Sampler(ABC):
    images: ImageSet

    @abstractmethod
    def sample(self, number: int, seed: int, rng: Generator) -> np.ndarray:
        """One sample's images, side by side on the channel axis. The network's input is first."""

    @property
    def input_channels(self) -> int:
        return self.images.channels

    def stacks(self) -> list[Stack]:
        """All that the samples are cut from."""
        return [*self.images.stacks, *(self.images.partners or ())]

    def batch(self, step: int, size: int, seed: int) -> np.ndarray:
        rng = np.random.default_rng([seed, step])
        return np.stack([self.sample(n, seed, rng) for n in range(step * size, (step + 1) * size)])


@dataclass(frozen=True)
class PairSampler(Sampler):
    """A noisy and a clean patch, from synthetic noise or else from the images' partners."""

    noise: Noise | None
    augment: bool
    gray_share: float = 0
    neighbors: int = 0  # planes that are made up to lie around the noisy patch

    @property
    def input_channels(self) -> int:
        return self.images.channels * (1 + self.neighbors)

    def sample(self, number: int, seed: int, rng: Generator) -> np.ndarray:
        patch = self.images.patch(number, seed, rng)
        if self.augment:
            patch = turn(patch, rng)
        if self.noise is None:
            return patch
        if self.augment and self.noise.kind == "mixed":
            if rng.random() < 0.7:  # many photos are largely sky or blur, which teach little
                other = turn(self.images.patch(number, seed + 1, rng), rng)
                patch = max(patch, other, key=scenes.detail)
            level = rng.uniform(self.noise.low, self.noise.high)
            pair = world.pair(patch, level, rng, self.gray_share, self.neighbors)
        else:
            if self.neighbors:
                patch = np.concatenate(motion.around(patch, self.neighbors, rng))
            pair = self.noise(patch, rng), patch
        if not self.neighbors:
            return np.concatenate(pair, axis=-1, dtype=np.float32)
        noisy, clean = (image.reshape(-1, image.shape[1], *image.shape[1:]) for image in pair)
        return motion.as_sample(noisy, clean, self.neighbors, rng)
