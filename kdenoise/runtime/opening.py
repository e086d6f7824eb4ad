"""From whatever names a model to its runner: LiteRT where there is a file for it, else Keras."""

from __future__ import annotations

import os
import threading
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from kdenoise.runtime.runner import Runner
from kdenoise.zoo.presets import Preset, find

if TYPE_CHECKING:
    import keras

type Model = keras.Model | str | os.PathLike[str]
DEVICES = ("auto", "cpu", "gpu")

_opening = threading.Lock()


def runner_for(model: Model, device: str = "auto") -> Runner:
    if device not in DEVICES:
        raise ValueError(f"device must be one of {', '.join(DEVICES)}; got {device!r}")
    source = find(model) if isinstance(model, str | os.PathLike) else model
    with _opening:
        if isinstance(source, Preset):
            return _for_preset(source.name, device)
        if isinstance(source, Path):
            status = source.stat()
            return _for_file(source.absolute(), device, status.st_mtime_ns, status.st_size)
        return _on_keras(source, device)


@cache
def _for_preset(name: str, device: str) -> Runner:
    preset = find(name)
    if isinstance(preset, Preset) and ".graph" in preset.sha256 and device != "gpu":
        if device == "auto":
            return _for_preset(name, "cpu")
        return _on_litert(preset.path(".graph"), preset.path())
    return _on_keras(name, device)


@lru_cache(maxsize=4)
def _for_file(path: Path, device: str, *version: int) -> Runner:
    if path.suffix.lower() != ".tflite":
        return _on_keras(path, device)
    if device == "gpu":
        raise ValueError(f"{path} runs on the CPU alone; for a GPU, pass the .keras file")
    return _on_litert(path)


def _on_litert(path: Path, weights: Path | None = None) -> Runner:
    from kdenoise.runtime.litert_runner import litert_runner

    return litert_runner(path, weights)


def _on_keras(model: Model, device: str) -> Runner:
    from kdenoise.runtime.keras_runner import keras_runner

    return keras_runner(model, device)
