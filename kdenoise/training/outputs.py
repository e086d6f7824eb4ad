"""A run's three files: its model, its checkpoint and its history. It replaces no one else's."""

import csv
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import keras
import numpy as np

from kdenoise.files.atomic import refuse_existing, replacing
from kdenoise.training import checkpoint
from kdenoise.training.checkpoint import Progress
from kdenoise.training.locks import exclusive


class Outputs:
    """The files, as `claim` found them."""

    def __init__(self, model: Path, overwrite: bool, in_cluster: bool) -> None:
        self.model = model
        self.checkpoint = model.with_suffix(".checkpoint.npz")
        self.history = model.with_suffix(".history.csv")
        self._in_cluster = in_cluster  # whose machines may all write to one folder
        self._arrays: list[np.ndarray] = []
        self._progress: Progress | None = None
        self.replaces = self._model_checksum()
        if not overwrite:
            self._refuse_strangers()

    def _model_checksum(self) -> int | None:
        return zlib.crc32(self.model.read_bytes()) if self.model.is_file() else None

    def _refuse_strangers(self) -> None:
        if self.checkpoint.exists():
            self._arrays, self._progress = checkpoint.read(self.checkpoint)
        progress = self._progress
        if progress is None or self.replaces is None or progress.replaces != self.replaces:
            if progress and not progress.finished and self.replaces is not None:
                raise FileExistsError(
                    f"{self.model} exists, beside the checkpoint of an unfinished run; move it "
                    "away to resume that run, or pass --overwrite to start anew"
                )
            refuse_existing(self.model, overwrite=False)
        if not (progress and self._is_history_of(progress)):
            refuse_existing(self.history, overwrite=False)

    def _is_history_of(self, progress: Progress) -> bool:
        """The file may lack the last row, since the checkpoint is written first."""
        try:
            rows = list(csv.DictReader(self.history.read_text().splitlines()))
            found = [(int(row["step"]), float(row["loss"])) for row in rows]
        except OSError, ValueError, KeyError, TypeError, csv.Error:
            return False
        ours = [(row["step"], row["loss"]) for row in progress.history]
        return bool(found) and found == ours[: len(found)]

    def resume(self, settings: dict[str, Any]) -> tuple[list[np.ndarray], Progress | None]:
        """The state of this same run, if there is one."""
        progress = self._progress
        if progress is None:
            return [], None
        changed = [name for name, value in progress.settings.items() if settings.get(name) != value]
        if not changed:
            return self._arrays, progress
        if not progress.finished:
            raise ValueError(
                f"{self.checkpoint} is of an unfinished run with other settings "
                f"({', '.join(changed)}); repeat that command to resume it, or pass --overwrite"
            )
        refuse_existing(self.model, overwrite=False)  # only that run was allowed to replace it
        return [], None

    def save_round(self, arrays: list[np.ndarray], progress: Progress) -> None:
        # An earlier run's history goes first: beside the new checkpoint it would pass for a
        # stranger's.
        if self._progress is not progress:
            self.history.unlink(missing_ok=True)
            self._progress = progress
        checkpoint.save(self.checkpoint, arrays, progress)
        rows = progress.history
        with replacing(self.history) as draft, draft.open("w", newline="") as file:
            writer = csv.DictWriter(file, list({name: None for row in rows for name in row}))
            writer.writeheader()
            writer.writerows(rows)

    def save_model(self, model: keras.Model) -> None:
        unchanged = self.replaces is not None and self._model_checksum() == self.replaces
        try:
            with replacing(self.model, overwrite=unchanged or self._in_cluster) as draft:
                model.save(draft)
        except FileExistsError:
            raise FileExistsError(
                f"another {self.model} appeared during the run, and is kept. Move it away, and "
                "the same command without --overwrite writes this run's model from its checkpoint"
            ) from None


@contextmanager
def claim(
    output: str | os.PathLike[str] | None, overwrite: bool, machine: int | None = None
) -> Iterator[Outputs | None]:
    """The files of a run that writes to `output`, which no other run gets meanwhile."""
    if output is None:
        yield None
        return
    path = Path(output)
    if path.suffix != ".keras" or path.is_dir():
        raise ValueError(f"the output must be a .keras file; got {path}")
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = path.with_name(f".{path.name}.lock{machine or ''}")
    with exclusive(lock, f"another run is training to {path}; choose another output"):
        yield Outputs(path, overwrite, in_cluster=machine is not None)
