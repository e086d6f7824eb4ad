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
