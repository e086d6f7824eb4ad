"""A run's whole state in one file, replaced atomically.

Format 1 is a NumPy archive without pickles: `arr_0`, `arr_1`, ... are the trainer's weights
and then its optimiser's variables, and `progress` is JSON.
"""

from __future__ import annotations

import json
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np

from kdenoise.files.atomic import replacing

FORMAT = 1


@dataclass
class Progress:
    settings: dict[str, Any]  # a run resumes only with the same ones
    total_steps: int
    step: int = 0
    history: list[dict[str, float]] = field(default_factory=list)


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
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is damaged; delete it to start again") from error
    if record.pop("format") > FORMAT:
        raise ValueError(f"{path} is from a later kdenoise; upgrade to resume it")
    return arrays, Progress(**record)


def restore(trainer: keras.Model, arrays: list[np.ndarray]) -> None:
    variables = _variables(trainer)
    if [tuple(variable.shape) for variable in variables] != [array.shape for array in arrays]:
        raise ValueError("the checkpoint is of another network; delete it to start again")
    for variable, array in zip(variables, arrays, strict=True):
        variable.assign(array)
