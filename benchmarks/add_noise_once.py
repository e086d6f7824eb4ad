"""Give each photo of a folder its noise once, as N2BeC's training images must have it.

python benchmarks/add_noise_once.py PHOTOS gaussian:0-50 OUTPUT
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

import kdenoise
from kdenoise.datasets.sources import read_stacks


def noisy_copies(folder, noise, seed=0):
    """The 8-bit photos with noise, by their names without a suffix."""
    rng = np.random.default_rng(seed)
    return {
        Path(stack.name).stem: kdenoise.add_noise(stack.pixels, noise, seed=rng)
        for stack in read_stacks(folder)
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path)
    parser.add_argument("noise")
    parser.add_argument("output", type=Path, help="a folder that does not exist yet")
    options = parser.parse_args()
    options.output.mkdir(parents=True)
    for name, pixels in noisy_copies(options.photos, options.noise).items():
        Image.fromarray(pixels.squeeze()).save(options.output / f"{name}.png", compress_level=1)


if __name__ == "__main__":
    main()
