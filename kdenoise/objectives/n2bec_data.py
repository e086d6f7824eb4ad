"""N2BeC's batches, which hold X, Y_b and c side by side on the channel axis."""

import copy
from dataclasses import replace
from typing import Self

from kdenoise.datasets.blur_sampler import BlurSampler
from kdenoise.datasets.image_set import ImageSet, keep_loaded, usual_channels
from kdenoise.datasets.patches import Patches
from kdenoise.datasets.sources import Source, Stack, read_stacks, stock_photos
from kdenoise.datasets.workers import BatchMaker


class N2BeCPatches(Patches):
    """Random patches of noisy and clean images, which a trainer fits to its own settings."""

    def __init__(self, sampler: BlurSampler, batch_size: int, seed: int, steps: int | None) -> None:
        super().__init__(sampler, batch_size, seed, steps)
        self.packed = True
        # Copies share this, so that each `fit` finds the worker processes of the last.
        self._makers = {(sampler.blur, sampler.images.adaptive): self.maker}

    def prepared(self, blur: str, adaptive: bool) -> Self:
        """The same data with a trainer's blur, in its denoiser's pixel range."""
        if (blur, adaptive) not in self._makers:
            noisy, clean = self.images.in_range(adaptive), self.sampler.clean.in_range(adaptive)
            sampler = replace(self.sampler, images=noisy, clean=clean, blur=blur)
            self._makers[blur, adaptive] = BatchMaker(sampler)
        data = copy.copy(self)
        data.maker = self._makers[blur, adaptive]
        return data


def n2bec_dataset(
    noisy_images: Source,
    clean_images: Source | None = None,
    *,
    patch_size: int = 64,
    batch_size: int = 16,
    channels: int | None = None,
    candidates: int = 1,
    augment: bool = False,
    steps: int | None = None,
    seed: int = 0,
) -> N2BeCPatches:
    """Batches for `N2BeC.fit`.

    Args:
        noisy_images: A folder, a file, an array, or a list of them. One image is enough, and
            each plane of a stack is a sample.
        clean_images: Any clean images, unrelated to those. By default, scikit-image's photos.
        patch_size: The side of the random square crops.
        batch_size: Over all replicas together.
        channels: 1 or 3. By default, what most of the noisy images have.
        candidates: Each noisy patch is the flattest of this many, so that less of the picture
            is taken for noise. The paper has 1.
        augment: Vary the clean patches' tones and colours. The paper does not.
        steps: Batches in an epoch. By default, the epochs of a `fit` share `total_steps`.
        seed: The same seed gives the same batches.

    >>> import numpy as np
    >>> n2bec_dataset(np.zeros((80, 80), np.uint8), batch_size=2)[0].shape
    (2, 64, 64, 3)
    """
    noisy = keep_loaded(read_stacks(noisy_images))
    clean = keep_loaded(read_stacks(stock_photos() if clean_images is None else clean_images))
    channels = channels or usual_channels(noisy)
    options = (candidates, augment, steps, seed)
    return n2bec_patches(noisy, clean, patch_size, batch_size, channels, *options)


def n2bec_patches(
    noisy: list[Stack],
    clean: list[Stack],
    patch_size: int,
    batch_size: int,
    channels: int,
    candidates: int = 1,
    augment: bool = False,
    steps: int | None = None,
    seed: int = 0,
) -> N2BeCPatches:
    """`n2bec_dataset`, of images that have been read."""
    sets = [
        ImageSet(stacks, patch_size=patch_size, channels=channels, adaptive=True)
        for stacks in (noisy, clean)
    ]
    sampler = BlurSampler(sets[0], sets[1], candidates, augment)
    return N2BeCPatches(sampler, batch_size, seed, steps)
