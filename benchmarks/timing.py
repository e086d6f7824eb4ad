"""What the timing benchmarks share."""

import time
from functools import partial

import numpy as np
import skimage.data

import kdenoise

SIGMA = 25


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def race(*works, rounds=3):
    """Each one's median seconds, after a round to warm up. They take turns, as machines drift."""
    return np.median([[seconds(work) for work in works] for _ in range(1 + rounds)][1:], axis=0)


def training_seconds(architecture, steps, **options):
    """What that many steps of `train` take. The difference of two runs leaves the start out."""
    train = partial(kdenoise.train, architecture, verbose=False, **options)
    _, short, long = (seconds(partial(train, steps=count)) for count in (1, 10, 10 + steps))
    return long - short


def photo(channels, megapixels):
    """Clean and noisy floats: one of scikit-image's photos, mirrored out to that size."""
    image = skimage.data.astronaut() if channels == 3 else skimage.data.camera()[..., None]
    extra = max(0, round((1e6 * megapixels) ** 0.5 / 8) * 8 - len(image))
    clean = np.pad(image, ((0, extra), (0, extra), (0, 0)), "symmetric") / np.float32(255)
    return clean, kdenoise.add_noise(clean, "gaussian", SIGMA, seed=0, clip=False)


def table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
