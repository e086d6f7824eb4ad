"""The training runs behind n2bec_tables.py. Each is kept in a folder, and is never made twice."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import keras
import numpy as np
from add_noise_once import noisy_copies

import kdenoise
from kdenoise.files.atomic import replacing
from kdenoise.objectives.n2bec import STAGES
from kdenoise.objectives.supervised import Supervised
from kdenoise.training import checkpoint

GAUSSIAN = "gaussian:0-50"
SHAPE = {"widths": (32, 48, 64), "blocks": (1, 1, 1, 1, 1)}
SIZES = {"patch_size": 32, "batch_size": 8, "channels": 3}
PEAK_RATE, LAST_RATE = 1e-2, 5e-4
RAIN_RATE = 2.5e-3  # at the usual rate, L_N shrinks so sparse a noise to nothing


@dataclass(frozen=True)
class Run:
    """One cell's settings. By default, they are the paper's N2BeC."""

    noise: str = GAUSSIAN
    seed: int = 0
    noise_weight: float = 0.1
    noise_stages: tuple[str, ...] = STAGES[:2]
    recursive_stages: int = 1
    length: int = 100

    def plain(self):
        """The same run, with one spelling for settings that have no effect."""
        stages = tuple(s for s in self.noise_stages if self.recursive_stages or s != STAGES[2])
        if self.noise_weight and stages:
            return replace(self, noise_stages=stages)
        return replace(self, noise_weight=0, noise_stages=())

    def before_recursion(self):
        return replace(self, recursive_stages=0, length=Run.length).plain()

    @property
    def name(self):
        parts = self.noise, self.seed, self.noise_weight, *self.noise_stages
        return "_".join(map(str, (*parts, self.recursive_stages, self.length))).replace(":", "_")


@dataclass(frozen=True)
class Runs:
    folder: Path
    photos: Path
    clean: Path
    rainy: Path
    steps: int  # of the initial and convergence stages together

    def denoiser(self, run):
        return self._trainer(run.plain()).denoiser

    def noise2noise(self):
        """The same network, taught to turn one noisy copy of a photo into another."""
        trainer = Supervised(_network(0))
        trainer.compile(self._optimizer(PEAK_RATE), "mse")

        def train():
            one, other = (_noisy(self.photos, GAUSSIAN, seed) for seed in (0, 1))
            steps = round(1.1 * self.steps)
            data = kdenoise.supervised_dataset(other, noisy=one, **SIZES, steps=steps)
            trainer.fit(data, verbose=0)

        return self._kept("noise2noise", trainer, train).denoiser

    def _trainer(self, run):
        total = self.steps + round(self.steps * run.recursive_stages * run.length / 1000)
        trainer = kdenoise.N2BeC(
            _network(run.seed),
            kdenoise.build_noise_extractor(),
            total,
            split=(50, 950, run.length),
            recursive_stages=run.recursive_stages,
            noise_weight=run.noise_weight,
            noise_stages=run.noise_stages,
            blur="median" if run.noise == "rain" else "gaussian",
            clip=True,
        )
        trainer.compile(self._optimizer(RAIN_RATE if run.noise == "rain" else PEAK_RATE))

        def train():
            if run.recursive_stages:  # runs that agree until then share that part
                checkpoint.restore(trainer, checkpoint.state(self._trainer(run.before_recursion())))
            noisy = self.rainy if run.noise == "rain" else _noisy(self.photos, run.noise, 0)
            data = kdenoise.n2bec_dataset(noisy, self.clean, **SIZES, seed=run.seed)
            trainer.fit(data, steps_per_epoch=total - int(trainer.step.numpy()), verbose=0)

        return self._kept(run.name, trainer, train)

    def _optimizer(self, peak):
        """The rate falls until the recursive stages begin, and stays there."""
        return kdenoise.Muon(
            keras.optimizers.schedules.CosineDecay(
                0.0,
                round(0.97 * self.steps),
                LAST_RATE / peak,
                warmup_target=peak,
                warmup_steps=round(0.03 * self.steps),
            )
        )

    def _kept(self, name, trainer, train):
        trainer.optimizer.build(trainer.trainable_variables)
        path = self.folder / f"{name}.npz"
        if path.exists():
            with np.load(path) as arrays:
                checkpoint.restore(trainer, list(arrays.values()))
        else:
            train()
            with replacing(path) as draft:
                np.savez(draft, *checkpoint.state(trainer))
        return trainer


def _network(seed):
    keras.utils.set_random_seed(seed)
    return kdenoise.build_fast_unet(**SHAPE)


@cache
def _noisy(photos, noise, seed):
    return list(noisy_copies(photos, noise, seed).values())
