"""Keeping the notices of TensorFlow and LiteRT, which no setting turns off, from the terminal."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

import kdenoise

_CHATTER = (b"INFO: Created TensorFlow Lite", b"WARNING: All log messages before", b"I0000 ")


@contextmanager
def without_chatter() -> Iterator[None]:
    """Hold stderr back, then pass on all of it but those notices."""
    with tempfile.TemporaryFile() as held:
        original = os.dup(2)
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)
            held.seek(0)
            for line in held:
                if not line.startswith(_CHATTER):
                    sys.stderr.write(line.decode(errors="replace"))


def start_keras() -> None:
    with without_chatter():
        import keras  # noqa: F401


def start_model(model: str | None, device: str = "auto") -> None:
    """Run the model once, which is when its library prints them."""
    with without_chatter():
        kdenoise.denoise(np.eye(8, dtype=np.uint8), model, device=device)
