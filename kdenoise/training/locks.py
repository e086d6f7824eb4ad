"""A lock that the system releases when its process ends, however that happens."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


@contextmanager
def exclusive(path: Path, refusal: str) -> Iterator[None]:
    """Hold the lock that this file stands for, or raise a FileExistsError with the refusal."""
    while True:
        with path.open("ab") as file:
            if not _acquire(file):
                raise FileExistsError(refusal)
            if not _is_still(file, path):  # its last holder has just removed it
                continue
            try:
                yield
            finally:
                if sys.platform == "win32":  # which removes no open file
                    file.close()
                with suppress(OSError):
                    path.unlink()
            return


def _is_still(file: IO[bytes], path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False


def _acquire(file: IO[bytes]) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # any other error is of a file system that has no locks
        return error.errno not in (errno.EAGAIN, errno.EACCES)
    return True
