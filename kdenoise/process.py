"""The process that we run in: its cores, and its stderr."""

from __future__ import annotations

import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_CHATTER = (b"INFO: Created TensorFlow Lite", b"WARNING: All log messages before", b"I0000 ")
_redirecting = threading.RLock()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def share_out(function: Callable[[Any], None], items: list[Any], threads: int) -> None:
    """Call `function` on each item, in this thread and in others, until one call raises.

    A `ThreadPoolExecutor` would refuse a caller's thread that outlives the main one.
    """
    pending = iter(items)
    errors: list[BaseException] = []

    def work() -> None:
        try:
            for item in pending:
                if not errors:
                    function(item)
        except BaseException as error:  # an interrupt too must stop the others
            errors.append(error)

    others = [threading.Thread(target=work) for _ in range(min(threads, len(items)) - 1)]
    for thread in others:
        thread.start()
    work()
    for thread in others:
        thread.join()
    if errors:
        raise errors[0]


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
