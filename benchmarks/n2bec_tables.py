"""Tables 1-8 of the N2BeC paper, at a scale that you choose.

    python benchmarks/n2bec_tables.py NOISY CLEAN TEST [--tables 1 2] [--steps 2000] [--seeds 3]

The photos in NOISY get their noise once, and no model sees them clean. CLEAN has other photos.
Table 8 needs --rain, a folder with train/noisy, test/noisy and test/clean.
"""

import argparse
from functools import cache
from pathlib import Path

import keras
import numpy as np
from timing import table

import kdenoise
from kdenoise.sources import read_stacks
from kdenoise.training.n2bec import STAGES, VARIANTS

GAUSSIAN = "gaussian:0-50"
IN_STAGES = [(), STAGES[:1], STAGES[1:2], STAGES[2:], STAGES[:2], STAGES]

# By table: the training noise, the test noises, and each row's arguments for N2BeC.
TABLES = {
    "1": (GAUSSIAN, [f"gaussian:{sigma}" for sigma in (10, 15, 20, 25, 30, 40, 50)], VARIANTS),
    "2": (GAUSSIAN, [GAUSSIAN], VARIANTS),
    "3": (GAUSSIAN, [GAUSSIAN], {n: {"recursive_stages": n, "noise_weight": 0} for n in range(4)}),
    "4": (
        GAUSSIAN,
        [GAUSSIAN],
        {w: {"recursive_stages": 0, "noise_weight": w} for w in (0.01, 0.05, 0.1, 0.2, 0.5, 1)},
    ),
    "5": (GAUSSIAN, [GAUSSIAN], {", ".join(s) or "none": {"noise_stages": s} for s in IN_STAGES}),
    "6": (GAUSSIAN, [GAUSSIAN], {n: {"split": (50, 950, n)} for n in (100, 200, 300, 950)}),
    "7a": ("speckle:0-0.2", ["speckle:0.1", "speckle:0-0.2"], VARIANTS),
    "7b": ("impulse:0-0.3", ["impulse:0.15", "impulse:0-0.3"], VARIANTS),
    "8": ("rain", ["rain"], {name: {**v, "blur": "median"} for name, v in VARIANTS.items()}),
}


def parse():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for folder in ("noisy", "clean", "test", "--rain"):
        parser.add_argument(folder, type=Path)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES)[:-1])
    for name, default in {"steps": 2000, "seeds": 1, "width": 8, "patch-size": 64}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--learning-rate", type=float, default=2e-4)
    options = parser.parse_args()
    if "8" in options.tables and not options.rain:
        parser.error("table 8 needs --rain")
    return options


def main():
    options = parse()

    @cache
    def noisy_images(noise):
        if noise == "rain":
            return options.rain / "train" / "noisy"
        rng = np.random.default_rng(0)
        return [kdenoise.add_noise(s.pixels, noise, seed=rng) for s in read_stacks(options.noisy)]

    @cache
    def trained(noise, seed, **settings):
        keras.utils.set_random_seed(seed)
        networks = kdenoise.build_simple_unet(width=options.width), kdenoise.build_noise_extractor()
        trainer = kdenoise.N2BeC(*networks, options.steps, **settings)
        trainer.compile(keras.optimizers.Adam(options.learning_rate, beta_1=0.5))
        sizes = {"patch_size": options.patch_size, "channels": 3, "seed": seed}
        trainer.fit(kdenoise.n2bec_dataset(noisy_images(noise), options.clean, **sizes), verbose=0)
        return trainer.denoiser

    def psnr(model, noise):
        if noise == "rain":
            test = options.rain / "test"
            return kdenoise.evaluate(model, test / "clean", noisy=test / "noisy").psnr
        return kdenoise.evaluate(model, options.test, noise).psnr

    for number in options.tables:
        noise, tests, variants = TABLES[number]
        rows = []
        for name, settings in variants.items():
            models = [trained(noise, seed, **settings) for seed in range(options.seeds)]
            scores = [[psnr(model, test) for model in models] for test in tests]
            spreads = [f" ± {np.ptp(each) / 2:.2f}" if each[1:] else "" for each in scores]
            rows.append(
                [name, *(f"{np.mean(s):.2f}{d}" for s, d in zip(scores, spreads, strict=True))]
            )
        table([f"table {number}", *tests], rows)


if __name__ == "__main__":
    main()
