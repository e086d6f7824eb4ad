"""Tables 1-8 of the N2BeC paper, with a small network that converges in minutes.

    python benchmarks/n2bec_tables.py DATA RUNS [--tables 1 2 ...] [--steps 3000]

docs/contributing.md describes the folders of DATA. Runs and scores are kept in the folder RUNS, so
the same command goes on where it was stopped. Use a new folder for another number of steps.
"""

import argparse
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from n2bec_runs import GAUSSIAN, Run, Runs
from rain import FORMS, rgb_and_luma
from timing import table

import kdenoise
from kdenoise.datasets.sources import read_stacks
from kdenoise.models.freezing import freeze
from kdenoise.objectives.n2bec import STAGES, VARIANTS

IN_STAGES = [(), STAGES[:1], STAGES[1:2], STAGES[2:], STAGES[:2], STAGES]
LAMBDAS = (0.01, 0.05, 0.1, 0.2, 0.5, 1)
TEST_SETS = {"1": "test/bsd300", "8": "rain100l/test"}
MOST_DECIBELS = 60  # the faintest noises round to none at all
SEEDS = {f"{v}, seed {n}": VARIANTS[v] | {"seed": n} for v in VARIANTS for n in range(3)}

# By table: the training noise, the test noises, and how each row differs from the paper's N2BeC.
TABLES = {
    "1": (GAUSSIAN, [f"gaussian:{sigma}" for sigma in (10, 15, 20, 25, 30, 40, 50)], VARIANTS),
    "2": (GAUSSIAN, [GAUSSIAN], SEEDS),
    "3": (GAUSSIAN, [GAUSSIAN], {n: {"recursive_stages": n, "noise_weight": 0} for n in range(4)}),
    "4": (GAUSSIAN, [GAUSSIAN], {w: {"recursive_stages": 0, "noise_weight": w} for w in LAMBDAS}),
    "5": (GAUSSIAN, [GAUSSIAN], {", ".join(s) or "none": {"noise_stages": s} for s in IN_STAGES}),
    "6": (GAUSSIAN, [GAUSSIAN], {n: {"length": n} for n in (100, 200, 300, 950)}),
    "7a": ("speckle:0-0.2", ["speckle:0.1", "speckle:0-0.2"], VARIANTS),
    "7b": ("impulse:0-0.3", ["impulse:0.15", "impulse:0-0.3"], VARIANTS),
    "8": ("rain", FORMS, VARIANTS),
}


@cache
def photos(folder):
    return [stack.pixels for stack in read_stacks(folder)]


@cache
def with_noise(folder, noise):
    rng = np.random.default_rng(0)
    return [kdenoise.add_noise(photo, noise, seed=rng) for photo in photos(folder)]


def scores(denoiser, folder, tests):
    """The mean PSNR on each test. Without a denoiser, that of the noisy images."""
    if tests == FORMS:
        return rgb_and_luma(denoiser, folder)
    network = denoiser and freeze(denoiser, (None, None, 3))

    def score(noisy, clean):
        noisy, clean = noisy / np.float32(255), clean / np.float32(255)
        result = np.clip(network(noisy[None])[0], 0, 1) if network else noisy
        return min(cv2.PSNR(result, clean, 1), MOST_DECIBELS)

    return [
        np.mean(list(map(score, with_noise(folder, n), photos(folder), strict=True))) for n in tests
    ]


def rows(number, data, runs):
    noise, tests, variants = TABLES[number]
    folder = data / TEST_SETS.get(number, "test/bsd300/cbsd68")

    def row(title, name, denoiser):
        path = runs.folder / f"{name}.{tests[0].replace(':', '_')}.npy"
        if not path.exists():
            np.save(path, scores(denoiser(), folder, tests))
        return [title, *map("{:.2f}".format, np.load(path))]

    if number not in "3456":
        yield row("noisy", "noisy", lambda: None)
    if number in "12":
        yield row("Noise2Noise", "noise2noise", runs.noise2noise)
    for title, changes in variants.items():
        run = Run(noise, **changes).plain()
        yield row(title, run.name, lambda run=run: runs.denoiser(run))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--steps", type=int, default=3000, help="before the recursive stages")
    options = parser.parse_args()
    options.runs.mkdir(parents=True, exist_ok=True)
    sources = ("photos/train/bsds", "photos/train/cid22", "rain100l/train/noisy")
    runs = Runs(options.runs, *(options.data / folder for folder in sources), options.steps)
    for number in options.tables:
        table([f"table {number}", *TABLES[number][1]], list(rows(number, options.data, runs)))


if __name__ == "__main__":
    main()
