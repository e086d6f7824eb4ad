"""Tables 1-8 of the N2BeC paper, at a scale that you choose.

    python benchmarks/n2bec_tables.py NOISY CLEAN TEST [--rain RAIN] [--peers PEERS] [--steps 2000]

The photos in NOISY get their noise once, and no model sees them clean. CLEAN has other photos.
Table 8 needs RAIN, a folder with train/noisy, test/noisy and test/clean. With PEERS, the folder
that peers.py describes, tables 1 and 2 also have BM3D and DnCNN-B.
"""

import argparse
from functools import cache
from itertools import islice
from pathlib import Path

import keras
import numpy as np
import peers
from add_noise_once import noisy_copies
from rain import FORMS, rgb_and_luma
from timing import table

import kdenoise
from kdenoise.datasets.sources import read_stacks
from kdenoise.models.fast_copies import for_training
from kdenoise.noise.kinds import Noise
from kdenoise.objectives.n2bec import STAGES, VARIANTS
from kdenoise.objectives.supervised import Supervised
from kdenoise.runtime.opening import runner_for
from kdenoise.training import checkpoint, devices

GAUSSIAN = "gaussian:0-50"
IN_STAGES = [(), STAGES[:1], STAGES[1:2], STAGES[2:], STAGES[:2], STAGES]
LAMBDAS = (0.01, 0.05, 0.1, 0.2, 0.5, 1)
PAPER = {"noise_weight": 0.1, "noise_stages": STAGES[:2], "recursive_stages": 1, "length": 100}

# By table: the training noise, the test noises, and how each row differs from PAPER.
TABLES = {
    "1": (GAUSSIAN, [f"gaussian:{sigma}" for sigma in (10, 15, 20, 25, 30, 40, 50)], VARIANTS),
    "2": (GAUSSIAN, [GAUSSIAN], VARIANTS),
    "3": (GAUSSIAN, [GAUSSIAN], {n: {"recursive_stages": n, "noise_weight": 0} for n in range(4)}),
    "4": (GAUSSIAN, [GAUSSIAN], {w: {"recursive_stages": 0, "noise_weight": w} for w in LAMBDAS}),
    "5": (GAUSSIAN, [GAUSSIAN], {", ".join(s) or "none": {"noise_stages": s} for s in IN_STAGES}),
    "6": (GAUSSIAN, [GAUSSIAN], {n: {"length": n} for n in (100, 200, 300, 950)}),
    "7a": ("speckle:0-0.2", ["speckle:0.1", "speckle:0-0.2"], VARIANTS),
    "7b": ("impulse:0-0.3", ["impulse:0.15", "impulse:0-0.3"], VARIANTS),
    "8": ("rain", FORMS, VARIANTS),
}


def parse():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for folder in ("noisy", "clean", "test", "--rain", "--peers"):
        parser.add_argument(folder, type=Path)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    for name, default, text in (
        ("steps", 2000, "for the initial and convergence stages; recursive stages come on top"),
        ("seeds", 3, "runs of table 2's N2BeC"),
        ("width", 8, "of the simple U-Net; the paper's is probably 32"),
        ("patch-size", 64, "the paper has 128"),
        ("batch-size", 4, "the paper has 16"),
        ("images", 16, "test photos that tables 1-7 score; BM3D takes seconds for each"),
        ("crop", 128, "the side of the middle part that they score of each"),
    ):
        parser.add_argument(f"--{name}", type=int, default=default, help=text)
    parser.add_argument("--learning-rate", type=float, default=2e-3)
    options = parser.parse_args()
    if "8" in options.tables and not options.rain:
        parser.error("table 8 needs --rain")
    return options


@cache
def batches(noise, seed):
    if noise == "rain":
        noisy = options.rain / "train" / "noisy"
    else:
        noisy = list(noisy_copies(options.noisy, noise).values())
    return kdenoise.n2bec_dataset(noisy, options.clean, **sizes(), seed=seed)


def sizes():
    return {"patch_size": options.patch_size, "batch_size": options.batch_size, "channels": 3}


def unet(seed):
    keras.utils.set_random_seed(seed)
    return kdenoise.build_simple_unet(width=options.width)


def adam():
    # The rate never falls, so a mean of the last weights takes the last steps' chance out.
    return keras.optimizers.Adam(options.learning_rate, 0.5, use_ema=True, ema_momentum=0.98)


@cache
def run(noise, seed, noise_weight, noise_stages, recursive_stages, length):
    """A trained N2BeC. Rows that agree before their recursive stages share that part."""
    total = options.steps + round(options.steps * recursive_stages * length / 1000)
    trainer = kdenoise.N2BeC(
        unet(seed),
        for_training(kdenoise.build_noise_extractor(), devices.choose().bfloat16),
        total,
        split=(50, 950, length),
        recursive_stages=recursive_stages,
        noise_weight=noise_weight,
        noise_stages=noise_stages,
        blur="median" if noise == "rain" else "gaussian",
    )
    trainer.compile(adam())
    trainer.optimizer.build(trainer.trainable_variables)
    if recursive_stages:
        early = tuple(stage for stage in noise_stages if stage != STAGES[2])
        shared = row(noise, seed, noise_weight=noise_weight, noise_stages=early, recursive_stages=0)
        checkpoint.restore(trainer, checkpoint.state(shared))
    left = total - int(trainer.step.numpy())
    trainer.fit(batches(noise, seed), steps_per_epoch=left, verbose=0)
    return trainer


def row(noise, seed=0, **changes):
    settings = PAPER | changes
    if not (settings["noise_weight"] and settings["noise_stages"]):  # two ways to say "no L_N"
        settings |= {"noise_weight": 0, "noise_stages": ()}
    return run(noise, seed, **settings)


@cache
def noise2noise():
    """The same U-Net, taught to turn one noisy copy of a photo into another."""
    one, other = (list(noisy_copies(options.noisy, GAUSSIAN, seed).values()) for seed in (0, 1))
    trainer = Supervised(unet(0))
    trainer.compile(adam(), "mse")
    steps = round(1.1 * options.steps)
    trainer.fit(kdenoise.supervised_dataset(other, noisy=one, **sizes(), steps=steps), verbose=0)
    return trainer.denoiser


@cache
def test_set(noise):
    """(noisy, clean, level) for the middle of each test photo."""
    rng, noise, triples = np.random.default_rng(0), Noise.of(noise), []
    for stack in islice(read_stacks(options.test), options.images):
        top, left = (max(0, side - options.crop) // 2 for side in stack.pixels.shape[:2])
        clean = stack.pixels[top : top + options.crop, left : left + options.crop] / np.float32(255)
        level = rng.uniform(noise.low, noise.high)
        triples.append((kdenoise.add_noise(clean, noise.kind, level, seed=rng), clean, level))
    return triples


def blind(model):
    network = runner_for(model).network
    return lambda noisy, level: network(noisy[None])[0]


def scores(method, tests):
    """Mean PSNR on each test noise, of a function of the noisy image and the noise's level."""
    return [
        np.mean([kdenoise.psnr(c, np.clip(method(x, level), 0, 1)) for x, c, level in test_set(n)])
        for n in tests
    ]


def rivals():
    yield "noisy", lambda noisy, level: noisy
    if options.peers:
        yield "BM3D, given σ", peers.block_matching
        yield "DnCNN-B", blind(peers.dncnn(options.peers, 3))
    yield "Noise2Noise", blind(noise2noise())


def rows(number):
    noise, tests, variants = TABLES[number]
    if number in ("1", "2"):
        yield from ((name, scores(method, tests)) for name, method in rivals())
    for name, changes in variants.items():
        for seed in range(options.seeds if (number, name) == ("2", "N2BeC") else 1):
            denoiser = row(noise, seed, **changes).denoiser
            if noise == "rain":
                yield name, rgb_and_luma(denoiser, options.rain / "test")
            else:
                yield f"{name}, seed {seed}" if seed else name, scores(blind(denoiser), tests)


if __name__ == "__main__":
    options = parse()
    for number in options.tables:
        lines = ([name, *map("{:.2f}".format, figures)] for name, figures in rows(number))
        table([f"table {number}", *TABLES[number][1]], list(lines))
