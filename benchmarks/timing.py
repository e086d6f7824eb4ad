"""What the timing benchmarks share."""

import time

import numpy as np
import skimage.data

import kdenoise

SIGMA = 25


def best_time(work, repeats=3):
    """The result, and the least seconds over some runs that follow one to warm up."""
    result, times = work(), []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return result, min(times)


def training_seconds(architecture, steps, **options):
    """What that many steps of `train` take. The difference of two runs leaves the start out."""
    seconds = []
    for count in (1, 10, 10 + steps):  # the first one warms up
        began = time.perf_counter()
        kdenoise.train(architecture, steps=count, verbose=False, **options)
        seconds.append(time.perf_counter() - began)
    return seconds[2] - seconds[1]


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
