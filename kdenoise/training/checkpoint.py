"""A run's whole state in one file, replaced atomically.

It is a NumPy archive without pickles: `arr_0`, `arr_1`, ... are the trainer's weights and then
its optimiser's variables, and `progress` is the JSON of `Progress` with a `format` number.
"""

import json
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np

from kdenoise.files.atomic import replacing
from kdenoise.objectives.n2bec_objective import ANCHOR_WEIGHT

FORMAT = 2


@dataclass
class Progress:
    settings: dict[str, Any]  # a run resumes only with the same ones
    total_steps: int
    step: int = 0
    history: list[dict[str, float]] = field(default_factory=list)
    decisions: dict[str, Any] = field(default_factory=dict)  # the objective's
    overrides: dict[str, Any] = field(default_factory=dict)  # of settings, for the rest of the run
    start_scores: dict[str, float] = field(default_factory=dict)
    replaces: int | None = None  # the checksum of the model that the run was told to overwrite

    @property
    def finished(self) -> bool:
        return self.step == self.total_steps


def checksum(arrays: Iterable[np.ndarray]) -> int:
    """Of the arrays' types and values, taken a plane at a time, as they may outgrow memory."""
    total = 0
    for array in arrays:
        total = zlib.crc32(f"{array.dtype.name}{array.shape}".encode(), total)
        for index in np.ndindex(array.shape[:-3]):
            total = zlib.crc32(array[index].tobytes(), total)
    return total


def state(trainer: keras.Model) -> list[np.ndarray]:
    return [variable.numpy() for variable in _variables(trainer)]


def _variables(trainer: keras.Model) -> list[keras.Variable]:
    return [*trainer.weights, *trainer.optimizer.variables]


def save(path: Path, arrays: list[np.ndarray], progress: Progress) -> None:
    with replacing(path) as draft:
        np.savez(draft, *arrays, progress=json.dumps({"format": FORMAT, **asdict(progress)}))


def read(path: Path) -> tuple[list[np.ndarray], Progress]:
    try:
        with np.load(path) as archive:
            record = json.loads(str(archive["progress"]))
            arrays = [archive[f"arr_{index}"] for index in range(len(archive) - 1)]
        version = record.pop("format")
        if version <= FORMAT:
            progress = Progress(**record)
            return arrays, _from_format_1(progress) if version == 1 else progress
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            f"{path} is damaged, or is not a checkpoint; pass --overwrite to start anew"
        ) from error
    raise ValueError(f"{path} is from a later kdenoise; upgrade to resume it")


def _from_format_1(progress: Progress) -> Progress:
    """Format 1 named its recipe by two flags, and knew only the sizes of its images."""
    settings = progress.settings
    paper, small = settings.pop("paper"), settings.pop("small", False)
    settings["recipe"] = "paper" if paper else "small" if small else "default"
    settings["image sizes"] = settings.pop("data")
    del settings["network"]
    if "steps" in settings or "minutes" in settings:  # then these were the recipe's, and unused
        del settings["epochs"]
    # The anchor was decided from the preset of that release.
    if "L_A" in progress.history[-1] and settings["recipe"] == "default":
        progress.decisions["anchor_weight"] = ANCHOR_WEIGHT * (progress.history[-1]["L_A"] > 0)
    # Short runs of the dual autoencoders had a lower rate, which their weights were trained for.
    usual_rate = settings["start"] == "scratch" and not settings["learning_rate"]
    if settings["architecture"].startswith("dual") and usual_rate and progress.total_steps < 2000:
        progress.overrides["learning_rate"] = 5e-3 * max(0.4, progress.total_steps / 2000)
    return progress


def restore(trainer: keras.Model, arrays: list[np.ndarray]) -> None:
    variables = _variables(trainer)
    if [tuple(variable.shape) for variable in variables] != [array.shape for array in arrays]:
        raise ValueError("the checkpoint is of another network; pass --overwrite to start anew")
    for variable, array in zip(variables, arrays, strict=True):
        variable.assign(array)
