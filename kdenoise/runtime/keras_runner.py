"""Running any Keras denoiser as one compiled function."""

import os
import threading
import weakref
import zlib
from contextlib import nullcontext
from functools import cache

import keras
import numpy as np

from kdenoise.architectures.description import is_adaptive, neighbors_of, plane_shape, total_stride
from kdenoise.models.loading import as_denoiser
from kdenoise.pixels.axes import round_up
from kdenoise.runtime.runner import Runner
from kdenoise.runtime.tiling import Network, at_any_size, measure_reach, pad_to
from kdenoise.support.forks import refuse_if_forked

_compiling = threading.Lock()


class Compiled:
    """A model's compiled function, for the weights that it has now. It does not keep the model."""

    def __init__(self, model: keras.Model) -> None:
        denoiser = as_denoiser(model)
        self.height, self.width, self.channels = plane_shape(denoiser)
        self.neighbors = neighbors_of(denoiser)
        self.stride, self.pads_itself = total_stride(denoiser)
        self.adaptive, self.checksum = is_adaptive(denoiser), _checksum(model)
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
        return measure_reach(self.run, channels * (1 + self.neighbors), self.stride)

    def _call(self, batch: np.ndarray) -> np.ndarray:
        result = np.array(self.function(batch.shape[-1])(batch), dtype=np.float32)
        if result.shape != (*batch.shape[:3], batch.shape[3] // (1 + self.neighbors)):
            raise ValueError(
                f"a denoiser must keep its input's shape; this one made {result.shape} "
                f"of {batch.shape}"
            )
        return result

    def run(self, batch: np.ndarray) -> np.ndarray:
        _, height, width, _ = batch.shape
        if self.height or self.width:
            return at_any_size(self._call, self.height, self.width)(batch)
        multiple = 1 if self.pads_itself else self.stride
        padded = pad_to(batch, round_up(height, multiple), round_up(width, multiple))
        return self._call(padded)[:, :height, :width]


_compiled: weakref.WeakKeyDictionary[keras.Model, Compiled] = weakref.WeakKeyDictionary()


def _checksum(model: keras.Model) -> int:
    return zlib.crc32(b"".join(weight.tobytes() for weight in model.get_weights()))


def keras_runner(source: keras.Model | str | os.PathLike[str], device: str) -> Runner:
    refuse_if_forked()
    if device == "gpu" and not keras.distribution.list_devices("gpu"):
        raise ValueError('found no GPU; it needs its driver and pip install ".[gpu]"')
    model = source if isinstance(source, keras.Model) else as_denoiser(source)
    if model not in _compiled or _compiled[model].checksum != _checksum(model):
        _compiled[model] = Compiled(model)
    compiled = _compiled[model]

    def network(batch: np.ndarray, _keep_alive: keras.Model = model) -> np.ndarray:
        refuse_if_forked()
        with nullcontext() if device == "auto" else keras.device(f"{device}:0"):
            return compiled.run(batch)

    def reach(channels: int) -> int:
        refuse_if_forked()
        return compiled.reach(channels)

    return Runner(
        network,
        compiled.channels,
        compiled.adaptive,
        compiled.stride,
        reach,
        # `fast_unet` holds no features at full resolution, as other networks do.
        tile_pixels=600_000 if compiled.adaptive else 300_000,
        batch_pixels=50_000,
        fills_cores=True,
        neighbors=compiled.neighbors,
    )
