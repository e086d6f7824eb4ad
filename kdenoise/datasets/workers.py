"""Making batches in other processes, because threads of small NumPy calls share one lock.

The processes are plain interpreters. `multiprocessing` would either fork, which is unsafe once
TensorFlow or JAX has started, or run the user's script again.
"""

import io
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
import weakref
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from kdenoise.datasets.samplers import Sampler
from kdenoise.support.threads import cores

_MOST_PROCESSES = 32
_WORTH_STARTING = 2.0  # seconds spent on batches in this process; less is not worth the start
_ALIGNMENT = 64
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
_COMMAND = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_LOST = (OSError, EOFError, pickle.UnpicklingError)

type Worker = subprocess.Popen[bytes]


def usual_processes() -> int:
    """One for each core but the trainer's. On two cores, a thread does as well."""
    return min(cores() - 1, _MOST_PROCESSES) if cores() > 2 else 0


class BatchMaker:
    """Makes a sampler's batches for any number of threads. They are the same wherever made."""

    def __init__(self, sampler: Sampler, processes: int | None = None) -> None:
        self.sampler = sampler
        self.processes = usual_processes() if processes is None else processes
        self._idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        self._starting, self._started, self._spent = threading.Lock(), False, 0.0

    def __reduce__(self) -> tuple[Any, ...]:
        return BatchMaker, (self.sampler, 0)  # a copy is in a worker already, such as Keras's

    def batch(self, step: int, size: int, seed: int) -> np.ndarray:
        if self._spent > _WORTH_STARTING and not self._started:
            self.start()
        # What a worker fails at is done here, so that an error reaches the caller as it is.
        batch = self._from_worker((step, size, seed))
        if batch is None:
            began = time.monotonic()
            batch = self.sampler.batch(step, size, seed)
            self._spent += time.monotonic() - began
        return batch

    def _from_worker(self, request: tuple[int, int, int]) -> np.ndarray | None:
        if self._started and self._owner != os.getpid():  # a fork must not share the pipes
            return None
        with suppress(queue.Empty, *_LOST):
            worker = self._idle.get_nowait()
            _send(worker.stdin, request)
            batch = _receive(worker.stdout)
            self._idle.put(worker)
            return batch
        return None

    def start(self) -> None:
        """Start the processes now, and wait for them. They end when this object does."""
        with self._starting:
            if self._started:
                return
            self._owner, self._started = os.getpid(), True
            if not self.processes:
                return
            workers: list[Worker] = []
            folder = None
            try:
                folder = tempfile.TemporaryDirectory(prefix="kdenoise-", ignore_cleanup_errors=True)
                weakref.finalize(self, _stop, workers, folder, self._owner)
                self._launch(workers, Path(folder.name, "images"))
            except (*_LOST, pickle.PicklingError) as error:
                warnings.warn(f"batches are made in one process only: {error!r}", stacklevel=2)
            finally:
                if folder and os.name == "posix":  # a mapped file needs no name
                    folder.cleanup()

    def _launch(self, workers: list[Worker], path: Path) -> None:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        for _ in range(self.processes):
            command = [sys.executable, "-c", _COMMAND, *map(str, sys.path)]
            # In a session of its own, a worker leaves Ctrl-C to the trainer.
            env = os.environ | _ONE_THREAD
            workers.append(subprocess.Popen(command, env=env, start_new_session=True, **pipes))
        pickled = io.BytesIO()
        with path.open("wb") as file:
            file.write(bytes(_ALIGNMENT))  # an empty file cannot be mapped
            _Sharer(pickled, file).dump(self.sampler)
        for worker in workers:
            _send(worker.stdin, (str(path), pickled.getvalue()))
        for worker in workers:
            _receive(worker.stdout)
            self._idle.put(worker)


class _Sharer(pickle.Pickler):
    """Puts images in a file that all workers map, so that they share one copy."""

    def __init__(self, pickled: IO[bytes], images: IO[bytes]) -> None:
        super().__init__(pickled, pickle.HIGHEST_PROTOCOL)
        self.images = images

    def persistent_id(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray) or value.ndim < 3:
            return None
        place = value.shape, value.dtype.str, self.images.tell()
        for index in np.ndindex(value.shape[:-3]):
            self.images.write(value[index].tobytes())
        self.images.write(bytes(-self.images.tell() % _ALIGNMENT))
        return place


class _Mapper(pickle.Unpickler):
    def __init__(self, path: str, pickled: bytes) -> None:
        super().__init__(io.BytesIO(pickled))
        self.images = np.memmap(path, mode="r")

    def persistent_load(self, place: Any) -> np.ndarray:
        shape, dtype, offset = place
        return np.ndarray(shape, dtype, self.images, offset)


def _send(pipe: Any, message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _receive(pipe: Any) -> Any:
    return pickle.load(pipe)


def _stop(workers: list[Worker], folder: tempfile.TemporaryDirectory[str], owner: int) -> None:
    if os.getpid() != owner:
        return
    for worker in workers:
        with suppress(OSError), worker:  # which closes its pipes, and waits
            worker.kill()
    folder.cleanup()


def serve() -> None:
    """A worker's life: answer each request with a batch, until the trainer's process is gone."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr  # nothing else may write to the pipe
    with suppress(EOFError, BrokenPipeError):
        sampler = _Mapper(*_receive(requests)).load()
        _send(answers, None)
        while True:
            request = _receive(requests)
            try:
                batch = sampler.batch(*request)
            except Exception:
                batch = None
            _send(answers, batch)
    os._exit(0)  # an ordinary exit would complain of the broken pipe
