"""A model made ready to run on arrays: through LiteRT where it ships that way, else Keras."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from kdenoise.runtime.strips import in_strips
from kdenoise.runtime.tiling import Network
from kdenoise.support.threads import cores
from kdenoise.zoo.presets import Preset, find

if TYPE_CHECKING:
    import keras
    from ai_edge_litert.interpreter import Interpreter, SignatureRunner

Model: TypeAlias = "keras.Model | str | os.PathLike[str]"
DEVICES = ("auto", "cpu", "gpu")
_SMALL = 512 * 512  # up to which the rows that strips lag by cost more than strips gain
_MOST_WORKERS = 16  # each has its own copy of the weights, and they share Python's lock


@dataclass(frozen=True)
class Runner:
    """A network that takes float32 batches of any size, and what tiling must know about it."""

    network: Network
    channels: int | None  # None takes any
    adaptive: bool
    stride: int
    reach: Callable[[int], int]  # by channels; a function, because measuring it takes time
    pixels: int  # the most in one call, for a few hundred MiB in all
    batch_pixels: int = 50_000  # small planes run together, but not past what the caches hold
    workers: int = 1  # the calls that it takes at once to fill the cores
    in_strips: Network | None = None  # the same but for rounding, and faster on large images
    on_all_cores: Network | None = None  # the same to the bit, in one call that fills the cores

    def network_for(self, height: int, width: int, alone: bool = False) -> Network:
        """By the size of a whole plane, so that its result is the same however it is shared out.

        A small plane that is `alone` would lose more to overlap if it were cut into a tile a core.
        """
        if height * width > _SMALL:
            return self.in_strips or self.network
        return self.on_all_cores if alone and self.on_all_cores else self.network


class _Interpreters:
    """Up to `count` LiteRT interpreters of a preset, each of which serves one caller at a time."""

    def __init__(self, preset: Preset, count: int, threads: int) -> None:
        self._path, self._stride, self._threads = preset.path(".tflite"), preset.stride, threads
        self._turns, self._lock = threading.Semaphore(count), threading.Lock()
        self._idle: list[Interpreter] = []

    @contextmanager
    def _borrow(self, signature: str) -> Iterator[SignatureRunner]:
        from ai_edge_litert.interpreter import Interpreter

        with self._turns:
            with self._lock:
                if not self._idle:
                    self._idle.append(Interpreter(str(self._path), num_threads=self._threads))
                one = self._idle.pop()
            yield one.get_signature_runner(signature)
            self._idle.append(one)

    def whole(self, batch: np.ndarray) -> np.ndarray:
        with self._borrow("serving_default") as run:
            return run(noisy=batch)["denoised"]

    def in_strips(self, batch: np.ndarray) -> np.ndarray:
        with self._borrow("strip") as run:
            return in_strips(run, self._stride, batch)


@cache
def _litert_runner(name: str) -> Runner:
    preset = find(name)
    assert isinstance(preset, Preset)
    workers, has_strips = min(cores(), _MOST_WORKERS), preset.network == "fast_unet"
    # Threads within an interpreter pass features between the cores' caches at every layer.
    apart, together = _Interpreters(preset, workers, 1), _Interpreters(preset, 1, workers)
    return Runner(
        apart.whole,
        preset.channels,
        preset.adaptive,
        preset.stride,
        lambda _: preset.reach,
        # In strips, a tile's pixels take memory and its features hardly any.
        pixels=5_000_000 // workers if has_strips else 150_000,
        batch_pixels=20_000,
        workers=workers,
        in_strips=apart.in_strips if has_strips else None,
        on_all_cores=together.whole,
    )


_preparing = threading.Lock()


def runner_for(model: Model, device: str = "auto") -> Runner:
    if device not in DEVICES:
        raise ValueError(f"device must be one of {', '.join(DEVICES)}; got {device!r}")
    source = find(model) if isinstance(model, str | os.PathLike) else model
    with _preparing:
        if isinstance(source, Preset) and ".tflite" in source.sha256 and device != "gpu":
            return _litert_runner(source.name)
        from kdenoise.runtime.keras_runner import keras_runner

        return keras_runner(source.name if isinstance(source, Preset) else source, device)
