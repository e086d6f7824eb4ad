"""tifffile logs what it finds damaged and goes on, where we raise an error that names the file."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tifffile import TiffFileError

_ours = ContextVar("ours", default=False)


@contextmanager
def refusing_damage() -> Iterator[None]:
    """It holds for this thread alone, so decode with `maxworkers=1`."""
    with _ours.set(True):
        yield


def _passes(record: logging.LogRecord) -> bool:
    if _ours.get() and record.getMessage().endswith(" padded"):
        raise TiffFileError("a strip or tile lacks some of its pixels")
    return not _ours.get()


logging.getLogger("tifffile").addFilter(_passes)
