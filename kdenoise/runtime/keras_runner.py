"""Running any Keras denoiser as one compiled function."""

from __future__ import annotations

import os
import threading
import weakref
import zlib
from contextlib import nullcontext
from functools import cache, lru_cache
from pathlib import Path

import keras
import numpy as np

from kdenoise.architectures.description import image_shape, is_adaptive, total_stride
from kdenoise.models.loading import as_denoiser, load
from kdenoise.runtime.runners import Model, Runner
from kdenoise.runtime.tiling import Network, blend, measure_reach, pad_to, round_up

_compiling = threading.Lock()


class _Compiled:
    """A model's compiled function, for the weights that it has now. It does not keep the model."""

    def __init__(self, model: keras.Model, checksum: int) -> None:
        denoiser = as_denoiser(model)
        self.height, self.width, self.channels = image_shape(denoiser)
        self.stride, self.pads_itself = total_stride(denoiser)
        self.adaptive, self.checksum = is_adaptive(denoiser), checksum
        self.denoiser = weakref.proxy(model) if denoiser is model else denoiser
        self.function, self.reach = cache(self._compile), cache(self._measure)

    def _compile(self, channels: int) -> Network:
        if keras.backend.backend() != "tensorflow":
            return self.denoiser.predict_on_batch
        from kdenoise.models.freezing import freeze

        with _compiling:
            return freeze(self.denoiser, (self.height, self.width, channels))

    def _measure(self, channels: int) -> int:
        if self.height or self.width:  # its own tiles fade into each other; keep a tile's room
            return max(self.height or 0, self.width or 0)
        return measure_reach(self.run, channels, self.stride)

    def _call(self, batch: np.ndarray) -> np.ndarray:
        result = np.array(self.function(batch.shape[-1])(batch), dtype=np.float32)
        if result.shape != batch.shape:
            raise ValueError(
                f"a denoiser must keep its input's shape; this one made {result.shape} "
                f"of {batch.shape}"
            )
        return result

    def run(self, batch: np.ndarray) -> np.ndarray:
        _, height, width, _ = batch.shape
        if self.height or self.width:
            return blend(self._call, batch, self.height or height, self.width or width)
        multiple = 1 if self.pads_itself else self.stride
        padded = pad_to(batch, round_up(height, multiple), round_up(width, multiple))
        return self._call(padded)[:, :height, :width]


_compiled: weakref.WeakKeyDictionary[keras.Model, _Compiled] = weakref.WeakKeyDictionary()


@lru_cache(maxsize=4)
def _loaded(source: str | Path, version: tuple[int, int] | None) -> keras.Model:
    return load(source)


def keras_runner(model: Model, device: str) -> Runner:
    if device == "gpu" and not keras.distribution.list_devices("gpu"):
        raise ValueError('found no GPU; it needs its driver and pip install ".[gpu]"')
    if isinstance(model, os.PathLike):
        status = Path(model).stat()
        model = _loaded(Path(model).absolute(), (status.st_mtime_ns, status.st_size))
    elif isinstance(model, str):
        model = _loaded(model, None)
    elif not isinstance(model, keras.Model):
        raise ValueError(f"model must be a preset's name, a path or a keras.Model; got {model!r}")
    checksum = zlib.crc32(b"".join(weight.tobytes() for weight in model.get_weights()))
    if model not in _compiled or _compiled[model].checksum != checksum:
        _compiled[model] = _Compiled(model, checksum)
    compiled = _compiled[model]

    def network(batch: np.ndarray, _keep_alive: keras.Model = model) -> np.ndarray:
        with nullcontext() if device == "auto" else keras.device(f"{device}:0"):
            return compiled.run(batch)

    # `fast_unet` holds no features at full resolution, as other networks do.
    pixels = 600_000 if compiled.adaptive else 300_000
    return Runner(
        network, compiled.channels, compiled.adaptive, compiled.stride, compiled.reach, pixels
    )
