"""The process that we run in: its cores, and its stderr."""

from __future__ import annotations

import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_CHATTER = (b"INFO: Created TensorFlow Lite", b"WARNING: All log messages before", b"I0000 ")
_redirecting = threading.RLock()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def without_chatter() -> Iterator[None]:
    """Hold stderr back, then pass on all of it but the notices that no setting turns off."""
    with _redirecting, tempfile.TemporaryFile() as held:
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
