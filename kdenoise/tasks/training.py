"""`train`: from folders of images to a saved denoiser, in rounds that can be resumed."""

from __future__ import annotations

import csv
import math
import os
import sys
import time
import zlib
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import keras
import numpy as np
from tqdm import tqdm

from kdenoise.datasets.patches import Patches
from kdenoise.datasets.sources import Source
from kdenoise.files.atomic import refuse_existing, replacing
from kdenoise.models.fast_copies import for_training
from kdenoise.models.loading import as_denoiser
from kdenoise.objectives import devices
from kdenoise.pixels.axes import round_up
from kdenoise.training import checkpoint, recipes
from kdenoise.training.checkpoint import Progress
from kdenoise.training.validation import validator

_DEFAULT_MINUTES = 10
_ROUNDS, _ROUND_STEPS = 20, (50, 500)  # a checkpoint and a line of history follow each round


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
    overwrite: bool = False,
    verbose: bool = True,
) -> keras.Model:
    """Train a denoiser and return it. With `output`, the same call resumes a run that was cut off.

    Args:
        architecture: "n2bec", "fast_unet", "simple_unet", or one of the four autoencoders.
        clean: A folder, a file, an array, or a list of them. For N2BeC, any clean images.
        noisy: For N2BeC, the images to learn the noise of. Otherwise, the partners of `clean`.
        output: The `.keras` file to write. The checkpoint and the history lie beside it.
        noise: What to add to clean images that have no partners, such as "gaussian:0-50".
        epochs: The budget, in passes over the data.
        steps: The budget, in batches.
        minutes: The budget, in time; ten if there is no other and the recipe has none.
        recipe: "default", "paper" for the paper's own settings, or "small" for N2BeC from
            scratch with a narrow network, as its presets were made.
        start: A preset, a `.keras` file or "scratch". By default `fast_unet` and N2BeC start
            from the default preset, and the others from scratch.
        validation: Clean images to report PSNR on, with the training noise. By default, and
            for pairs, fixed patches of the training images serve.
        channels: 1 or 3. By default, what most of the images have.
        patch_size: In place of the recipe's.
        batch_size: In place of the recipe's; over all replicas together.
        learning_rate: In place of the recipe's.
        blur: N2BeC's blur: "gaussian", or "median" for rain.
        clip: Keep synthetic noise between black and white.
        seed: The same seed and steps repeat a run.
        overwrite: Replace an existing output, or the checkpoint of a different run.
        verbose: Show progress on stderr.

    >>> faces = np.random.rand(4, 64, 64)
    >>> train("ae", clean=faces, noise="gaussian:40", steps=2, verbose=False).name
    'ae'
    """
    began = time.monotonic()
    budget = _check_budget({"epochs": epochs, "steps": steps, "minutes": minutes})
    if noise is not None and noisy is not None and architecture != "n2bec":
        raise ValueError("give either a noise to add or the noisy images, and not both")
    plan = recipes.choose(
        architecture,
        recipe,
        noise=noise,
        start=start and os.fspath(start),
        patch_size=patch_size,
        batch_size=batch_size,
        learning_rate=learning_rate,
        blur=blur,
        clip=clip,
        seed=seed,
    )
    budget = budget or ({"epochs": plan.epochs} if plan.epochs else {"minutes": _DEFAULT_MINUTES})
    path = None if output is None else _check_output(Path(output), overwrite)

    with devices.scope():
        plan = replace(plan, batch_size=round_up(plan.batch_size, devices.replicas()))
        keras.utils.set_random_seed(seed)
        named = recipes.starting_model(plan)
        data = recipes.dataset(plan, clean, noisy, channels, named)
        model = named or recipes.network(plan, data.channels)
        score = validator(plan, data, validation, model)
        mixed = devices.has_bfloat16() and not plan.paper

        def fresh_trainer(total_steps: int) -> keras.Model:
            keras.utils.set_random_seed(seed)
            return recipes.trainer(plan, for_training(model, mixed), data, total_steps)

        settings = asdict(plan) | budget | {"data": _fingerprint(data)}
        arrays, progress = _resume(path, settings, overwrite)
        if progress is None:
            progress = Progress(settings, _total_steps(budget, data, fresh_trainer, began))
        if len(set(devices.on_every_replica(progress.step))) > 1:
            raise ValueError("the workers' checkpoints differ; copy one of them to all workers")
        trainer = fresh_trainer(progress.total_steps)
        if arrays:
            checkpoint.restore(trainer, arrays)
        if verbose:
            resumed = f", from step {progress.step}" if progress.step else ""
            print(f"Training for {progress.total_steps} steps{resumed}", file=sys.stderr)
        _fit(trainer, data, progress, path, model, score, verbose)

    model = as_denoiser(model)
    if path:
        with replacing(path) as draft:
            model.save(draft)
    return model


def _check_budget(options: dict[str, Any]) -> dict[str, Any]:
    budget = {unit: amount for unit, amount in options.items() if amount is not None}
    if len(budget) > 1 or not all(0 < amount < math.inf for amount in budget.values()):
        raise ValueError(f"give one positive budget: epochs, steps or minutes; got {budget}")
    return budget


def _check_output(path: Path, overwrite: bool) -> Path:
    if path.suffix != ".keras" or path.is_dir():
        raise ValueError(f"the output must be a .keras file; got {path}")
    refuse_existing(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _fingerprint(data: Patches) -> int:
    return zlib.crc32(repr([stack.pixels.shape for stack in data.images.stacks]).encode())


def _resume(
    path: Path | None, settings: dict[str, Any], overwrite: bool
) -> tuple[list[np.ndarray], Progress | None]:
    saved = path and path.with_suffix(".checkpoint.npz")
    if not saved or not saved.exists():
        return [], None
    arrays, progress = checkpoint.read(saved)
    finished = progress.step == progress.total_steps
    changed = [name for name, value in progress.settings.items() if settings.get(name) != value]
    if changed and not (overwrite or finished):
        raise ValueError(
            f"{saved} is of an unfinished run with other settings ({', '.join(changed)}); "
            "repeat that command to resume it, or pass --overwrite"
        )
    return ([], None) if changed or (finished and overwrite) else (arrays, progress)


def _total_steps(
    budget: dict[str, Any], data: Patches, make: Callable[[int], keras.Model], began: float
) -> int:
    if "minutes" not in budget:
        return int(budget.get("steps") or budget["epochs"] * len(data))
    times: list[float] = []
    clock = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: times.append(time.monotonic())
    )
    started = time.monotonic()
    make(1000).fit(data.window(0, 16), verbose=0, callbacks=[clock])
    # The real run must be compiled too, and pays a little for each checkpoint.
    left = 60 * budget["minutes"] - (times[-1] - began) - (times[0] - started)
    steps = max(1, int(0.93 * left / float(np.mean(np.diff(times[4:])))))
    return min(devices.on_every_replica(steps))


def _fit(
    trainer: keras.Model,
    data: Patches,
    progress: Progress,
    path: Path | None,
    model: keras.Model,
    score: Callable[[], dict[str, float]],
    verbose: bool,
) -> None:
    """Train to the end of the budget, keeping `model` at the weights of the last good round."""
    total = progress.total_steps
    length = int(np.clip(total // _ROUNDS, *_ROUND_STEPS))
    model.set_weights(trainer.denoiser.get_weights())
    refresh = 0.2 if sys.stderr.isatty() or "ipykernel" in sys.modules else 30
    with tqdm(total=total, initial=progress.step, disable=not verbose, mininterval=refresh) as bar:
        tick = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: bar.update())
        while progress.step < total:
            batches = data.window(progress.step, min(length, total - progress.step))
            history = trainer.fit(batches, verbose=0, callbacks=[tick]).history
            logs = {name: float(np.mean(values)) for name, values in history.items()}
            arrays = checkpoint.state(trainer)
            if not (math.isfinite(logs["loss"]) and all(np.isfinite(a).all() for a in arrays)):
                kept = (
                    f"The checkpoint of step {progress.step} is kept. "
                    if path and progress.step
                    else ""
                )
                raise FloatingPointError(f"the loss became NaN. {kept}Try a lower learning rate")
            progress.step += len(batches)
            model.set_weights(trainer.denoiser.get_weights())
            logs |= score()
            progress.history.append({"step": progress.step, **logs})
            shown = {name: value for name, value in logs.items() if not name.startswith("L_")}
            bar.set_postfix(shown, refresh=False)
            if path:
                checkpoint.save(path.with_suffix(".checkpoint.npz"), arrays, progress)
                _write_history(path.with_suffix(".history.csv"), progress.history)


def _write_history(path: Path, rows: list[dict[str, float]]) -> None:
    with replacing(path) as draft, draft.open("w", newline="") as file:
        writer = csv.DictWriter(file, list({name: None for row in rows for name in row}))
        writer.writeheader()
        writer.writerows(rows)
