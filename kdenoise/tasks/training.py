"""`train`: from folders of images to a saved denoiser, in rounds that can be resumed."""

import os
import sys
import time
import warnings
import zlib
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import keras

from kdenoise.architectures.description import is_adaptive, neighbors_of, plane_shape
from kdenoise.datasets.patches import Patches
from kdenoise.datasets.sources import Source
from kdenoise.models.fast_copies import for_training
from kdenoise.models.loading import as_denoiser
from kdenoise.objectives.objective import Decisions, Inputs, Settings
from kdenoise.objectives.replicas import on_every_replica, replicas
from kdenoise.objectives.trainer import Trainer
from kdenoise.pixels.axes import round_up
from kdenoise.training import budget, checkpoint, devices, networks, recipes
from kdenoise.training.checkpoint import Progress
from kdenoise.training.outputs import Outputs, claim
from kdenoise.training.rounds import fit_in_rounds


def train(
    architecture: str,
    *,
    clean: Source | None = None,
    noisy: Source | None = None,
    output: str | os.PathLike[str] | None = None,
    noise: str | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    recipe: str = "default",
    start: str | os.PathLike[str] | None = None,
    validation: Source | None = None,
    channels: int | None = None,
    patch_size: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    blur: str | None = None,
    clip: bool = True,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    verbose: bool = True,
) -> keras.Model:
    """Train a denoiser and return it. With `output`, the same call resumes a run that was cut off.

    Args:
        architecture: A network to train on clean images: "fast_unet", "stack_unet",
            "simple_unet", or one of the four autoencoders. Or a method that needs none:
            "noise2noise" or "n2bec".
        clean: A folder, a file, an array, or a list of them. For N2BeC, any clean images.
        noisy: The partners of `clean`. For Noise2Noise, stacks or repeated exposures; for N2BeC,
            any images with the noise to learn.
        output: The `.keras` file to write. The checkpoint and the history lie beside it.
        noise: What to add to clean images that have no partners, such as "gaussian:0-50".
        epochs: The budget, in passes over the data.
        steps: The budget, in batches.
        minutes: The budget, in time; ten if there is no other and the recipe has none.
        recipe: "default"; "paper" for the paper's own settings; "large" for the largest
            `fast_unet`; or "small" for N2BeC with a narrow network, as its presets were made.
        start: A preset, a `.keras` file or "scratch". The default recipes of `fast_unet`,
            `stack_unet`, Noise2Noise and N2BeC start from the default preset, and all others from
            scratch. A `stack_unet` can also start from a `fast_unet`.
        validation: Clean images to report PSNR on, with the training noise. By default, fixed
            patches of the training images serve. For N2BeC, a (noisy, clean) pair of sources.
        channels: 1 or 3. By default, what most of the images have.
        patch_size: In place of the recipe's.
        batch_size: In place of the recipe's; over all replicas together.
        learning_rate: In place of the recipe's.
        blur: N2BeC's blur: "gaussian", or "median" for rain.
        clip: Keep synthetic noise between black and white.
        seed: The same seed and steps repeat a run.
        device: "auto" for the GPUs if there are any, "cpu" or "gpu".
        overwrite: Start anew, and replace the output, its checkpoint and its history.
        verbose: Show the devices, what was decided from the data, and progress, on stderr.

    >>> import numpy as np
    >>> faces = np.random.rand(4, 64, 64)
    >>> train("ae", clean=faces, noise="gaussian:40", steps=2, verbose=False).name
    'ae'
    """
    began = time.monotonic()
    chosen = recipes.choose(
        architecture,
        recipe,
        clean=clean,
        noisy=noisy,
        validation=validation,
        noise=noise,
        start=start and os.fspath(start),
        patch_size=patch_size,
        batch_size=batch_size,
        learning_rate=learning_rate,
        blur=blur,
        clip=clip,
        seed=seed,
    )
    length = budget.check({"epochs": epochs, "steps": steps, "minutes": minutes}, chosen.epochs)
    placement = devices.choose(device)
    if placement.warning:
        warnings.warn(placement.warning, stacklevel=2)
    inputs = Inputs(clean, noisy, validation, channels or chosen.network.channels)
    names = {"architecture": architecture, "recipe": recipe}

    with claim(output, overwrite, placement.machine) as outputs:
        with placement.scope():
            model = _Run(chosen, names, length, began, placement, outputs, verbose).train(inputs)
        model = as_denoiser(model)
        if outputs:
            outputs.save_model(model)
    return model


@dataclass
class _Run:
    recipe: recipes.Recipe
    names: dict[str, str]
    length: dict[str, float]
    began: float
    placement: devices.Placement
    outputs: Outputs | None
    verbose: bool

    def train(self, inputs: Inputs) -> keras.Model:
        objective, network = self.recipe.objective, self.recipe.network
        settings = self.recipe.settings
        settings = replace(settings, batch_size=round_up(settings.batch_size, replicas()))
        keras.utils.set_random_seed(settings.seed)
        named = network.named(settings)
        if named is None:
            inputs = replace(inputs, adaptive=network.adaptive, neighbors=network.neighbors)
        else:
            inputs = replace(inputs, channels=plane_shape(named)[2], adaptive=is_adaptive(named))
            inputs = replace(inputs, neighbors=neighbors_of(named))
        data = objective.dataset(inputs, settings)
        model = named or network.unnamed(settings, data)
        score = objective.scorer(data, inputs, settings)

        identity = self._identity(settings, data, named)
        arrays, progress = self.outputs.resume(identity) if self.outputs else ([], None)
        decisions = objective.decide(model, data, settings)
        before = time.monotonic()
        start_scores, pause = score(model), time.monotonic() - before
        if progress is None:
            total = self._total_steps(model, data, settings, decisions, pause)
            replaces = self.outputs.replaces if self.outputs else None
            progress = Progress(identity, total, replaces=replaces)
        elif "images" not in progress.settings:
            self._say("This checkpoint knows only its images' sizes; --overwrite starts anew")
        # A resumed run keeps what it began with, whatever preset is installed by now.
        progress.settings, progress.decisions = identity, decisions | progress.decisions
        progress.start_scores = start_scores | progress.start_scores
        if len(set(on_every_replica(progress.step))) > 1:
            raise ValueError("the workers' checkpoints differ; copy one of them to all workers")

        if arrays:
            model = networks.as_in_checkpoint(model, arrays)
        settings = replace(settings, **progress.overrides)
        trainer = self._trainer(model, settings, progress.total_steps, progress.decisions)
        if arrays:
            checkpoint.restore(trainer, arrays)
        precision = "bfloat16" if self._mixed else "float32"
        resumed = f", from step {progress.step}" if progress.step else ""
        self._say(
            *objective.explain(data, progress.decisions),
            f"Training for {progress.total_steps} steps{resumed}, "
            f"on {self.placement.description}, in {precision}",
        )
        fit_in_rounds(trainer, data, progress, model, score, self.outputs, self.verbose)
        self._say(*objective.verdict(data, progress.start_scores, score(model)))
        return model

    def _identity(
        self, settings: Settings, data: Patches, named: keras.Model | None
    ) -> dict[str, Any]:
        """All that a checkpoint must agree with, to be of this run."""
        sizes = repr([stack.pixels.shape for stack in data.images.stacks])
        contents = {
            "channels": data.channels,
            "image sizes": zlib.crc32(sizes.encode()),
            "images": checkpoint.checksum(stack.pixels for stack in data.sampler.stacks()),
        }
        # A preset may be replaced by an upgrade, and that must not strand an unfinished run.
        if named and Path(settings.start).is_file():
            contents["starting weights"] = checkpoint.checksum(named.get_weights())
        return self.names | asdict(settings) | self.length | contents

    @property
    def _mixed(self) -> bool:
        return self.recipe.mixed_precision and self.placement.bfloat16

    def _trainer(
        self, model: keras.Model, settings: Settings, total_steps: int, decisions: Decisions
    ) -> Trainer:
        """A compiled trainer of a copy of the model."""
        keras.utils.set_random_seed(settings.seed)
        copy = for_training(model, self._mixed)
        trainer, loss = self.recipe.objective.trainer(copy, settings, total_steps, decisions)
        optimizer = self.recipe.optimizer(settings, total_steps)
        trainer.compile(optimizer, loss, jit_compile=self.placement.jit_compile)
        trainer.optimizer.build(trainer.trainable_variables)
        return trainer

    def _total_steps(
        self,
        model: keras.Model,
        data: Patches,
        settings: Settings,
        decisions: Decisions,
        pause: float,
    ) -> int:
        if "minutes" not in self.length:
            return int(self.length.get("steps") or self.length["epochs"] * len(data))
        trial = self._trainer(model, settings, budget.TRIAL_TOTAL, decisions)
        return budget.steps_until(self.began + 60 * self.length["minutes"], trial, data, pause)

    def _say(self, *lines: str) -> None:
        for line in lines if self.verbose else ():
            print(line, file=sys.stderr)
