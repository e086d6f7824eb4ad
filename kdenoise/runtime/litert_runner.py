"""Running one of our `.tflite` files, without Keras or TensorFlow."""

import copy
import threading
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from kdenoise.runtime.litert_file import LiteRTFile
from kdenoise.runtime.runner import Runner
from kdenoise.runtime.tiling import Network, at_any_size
from kdenoise.support.threads import cores, free_cores


def interpreted(content: Callable[[], bytes]) -> Network:
    """A network that any thread may call, with an interpreter on that thread's share of the cores.

    The number of threads changes no bit of the result. `content` is called when it is needed.
    """
    idle: dict[int, list[Interpreter]] = defaultdict(list)
    content, lock, turns = cache(content), threading.Lock(), threading.Semaphore(cores())

    def network(batch: np.ndarray) -> np.ndarray:
        threads = free_cores()
        with turns:
            with lock:
                spare, model = idle[threads], content()
                one = spare.pop() if spare else Interpreter(None, model, num_threads=threads)
            result = one.get_signature_runner()(noisy=batch)["denoised"]
            spare.append(one)
        return result

    return network


def litert_runner(path: Path, weights: Path | None = None) -> Runner:
    """For an export, or for a preset's graph and the file that has its kernels."""
    content = path.read_bytes()
    try:
        file = LiteRTFile(content)
        told = file.description()
    except Exception as error:  # the parser fails in many ways on what is no flatbuffer
        raise ValueError(f"cannot load {path}: it is truncated, or is not a LiteRT file") from error
    if told is None:
        raise ValueError(
            f"{path} does not say how it is to be run; make it with `kdenoise export`, "
            "version 0.5 or later"
        )
    if weights:
        file.take_kernels_from(weights.read_bytes())

    def network(content: Callable[[], bytes]) -> Network:
        return at_any_size(interpreted(content), told.height, told.width)

    return Runner(
        network(lambda: bytes(file) if weights else content),
        told.channels,
        told.adaptive,
        told.stride,
        lambda _: told.reach,
        # `fast_unet` holds no features at full resolution, as other networks do.
        tile_pixels=150_000 if not told.adaptive else 280_000 if told.neighbors else 420_000,
        batch_pixels=20_000,
        fills_cores=False,
        neighbors=told.neighbors,
        int8=network(lambda: bytes(copy.deepcopy(file).to_int8())) if told.int8 else None,
    )
