"""A model made ready to run on arrays: through LiteRT where it ships that way, else Keras."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from kdenoise.presets import Preset, find
from kdenoise.process import cores, without_chatter
from kdenoise.tiling import Network

if TYPE_CHECKING:
    import keras

Model: TypeAlias = "keras.Model | str | os.PathLike[str]"
DEVICES = ("auto", "cpu", "gpu")


@dataclass(frozen=True)
class Runner:
    """A network that takes float32 batches of any size, and what tiling must know about it."""

    network: Network
    channels: int | None  # None takes any
    adaptive: bool
    stride: int
    reach: Callable[[int], int]  # by channels; a function, because measuring it takes time

    @property
    def pixels(self) -> int:
        """The most to run at once, for a few hundred MiB of activations."""
        # `fast_unet` holds no features at full resolution, as other networks do.
        return 600_000 if self.adaptive else 300_000


class _LiteRT:
    def __init__(self, preset: Preset) -> None:
        from ai_edge_litert.interpreter import Interpreter

        with without_chatter():
            interpreter = Interpreter(str(preset.path(".tflite")), num_threads=cores())
            self._run = interpreter.get_signature_runner()
            self._run(noisy=np.zeros((1, 8, 8, preset.channels), np.float32))
        self._lock = threading.Lock()

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        with self._lock:
            return self._run(noisy=batch)["denoised"]


@cache
def _litert_runner(name: str) -> Runner:
    preset = find(name)
    assert isinstance(preset, Preset)
    network = _LiteRT(preset)
    return Runner(network, preset.channels, preset.adaptive, preset.stride, lambda _: preset.reach)


_preparing = threading.Lock()


def runner_for(model: Model, device: str = "auto") -> Runner:
    if device not in DEVICES:
        raise ValueError(f"device must be one of {', '.join(DEVICES)}; got {device!r}")
    source = find(model) if isinstance(model, str | os.PathLike) else model
    with _preparing:
        if isinstance(source, Preset) and ".tflite" in source.sha256 and device != "gpu":
            return _litert_runner(source.name)
        with nullcontext() if "keras" in sys.modules else without_chatter():
            from kdenoise.keras_runner import keras_runner

        return keras_runner(source.name if isinstance(source, Preset) else source, device)
