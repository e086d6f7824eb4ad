"""What `kdenoise train n2bec` makes of noises that it is told nothing about.

    python benchmarks/n2bec_unseen.py TRAIN HELD_OUT [--minutes 3] [--noises ...]

Each image of TRAIN gets its noise once, and training sees only the noisy result.
"""

import argparse
from itertools import islice

import numpy as np

import kdenoise
from kdenoise.datasets.sources import read_stacks


def stripes(image, rng):
    """A sensor whose columns each have an offset of their own."""
    return image + rng.normal(0, 20, (1, image.shape[1], 1))


def interference(image, rng):
    """Slanted bands, as from a nearby transmitter."""
    rows, columns = np.mgrid[: image.shape[0], : image.shape[1]]
    wave = (rows * rng.uniform(0.5, 0.7) + columns * rng.uniform(0.7, 0.9)) + rng.uniform(0, 7)
    return image + 25 * np.sin(wave)[..., None]


STRUCTURED = {"stripes": stripes, "interference": interference}
NOISES = ["gaussian:25", "speckle:0.1", "impulse:0.15", *STRUCTURED]


def degrade(images, noise, seed):
    rng = np.random.default_rng(seed)
    if noise in STRUCTURED:
        return [np.clip(STRUCTURED[noise](i, rng), 0, 255).round().astype(np.uint8) for i in images]
    return [kdenoise.add_noise(image, noise, seed=rng) for image in images]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("train", help="a folder of 8-bit photos, of which the first 60 are used")
    parser.add_argument("held_out", help="another such folder")
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--noises", nargs="+", default=NOISES)
    options = parser.parse_args()
    train = [stack.pixels for stack in islice(read_stacks(options.train), 60)]
    clean = [stack.pixels for stack in read_stacks(options.held_out)]

    print("| noise | noisy | default preset | trained |\n| --- | --- | --- | --- |")
    for noise in options.noises:
        model = kdenoise.train(
            "n2bec", noisy=degrade(train, noise, 0), minutes=options.minutes, verbose=False
        )
        noisy = degrade(clean, noise, 1)
        preset, ours = (kdenoise.evaluate(each, clean, noisy=noisy) for each in (None, model))
        print(
            f"| {noise} | {ours.noisy_psnr:.2f} | {preset.psnr:.2f} | {ours.psnr:.2f} |", flush=True
        )


if __name__ == "__main__":
    main()
