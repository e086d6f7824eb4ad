"""Writing so that a kill or a full disk leaves nothing partial under the final name."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# On Windows, 0o700 gives an owner-only ACL, which a file would keep when it is moved out.
_SCRATCH_MODE = 0o777 if os.name == "nt" else 0o700


@contextmanager
def replacing(path: Path, overwrite: bool = True, source: Path | None = None) -> Iterator[Path]:
    """Yield a path to write a file or folder to. On success it takes the place of `path`.

    Without `overwrite`, whatever is at `path` by then stays, and a FileExistsError is raised.
    A file is no more readable than `source`, or than the file that it replaces.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.parent / f".kdenoise-{secrets.token_hex(6)}"
    scratch.mkdir(_SCRATCH_MODE)
    try:
        draft = scratch / path.name
        yield draft
        if draft.is_file() and path.is_file():
            with draft.open("r+b") as file:  # so that a power cut cannot lose both versions
                os.fsync(file.fileno())
            _restrict(draft, path)
        if source:
            _restrict(draft, source)
        if not overwrite:
            _claim(path, draft.is_dir())
        if draft.is_dir() and path.is_dir():
            path.rename(scratch / f"{path.name}.old")
        draft.replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _claim(path: Path, folder: bool) -> None:
    """Take a name that nobody has. A hard link would do too, but not on a camera's card."""
    try:
        path.mkdir() if folder else path.touch(exist_ok=False)
    except FileExistsError:
        raise _exists(path) from None


def _restrict(draft: Path, model: Path) -> None:
    """Take from `draft` the rights that others do not have on `model`."""
    limit = model.stat()
    allowed = limit.st_mode | 0o700
    if draft.stat().st_gid != limit.st_gid:  # the group of the draft is among the model's "others"
        allowed &= 0o707 | (allowed & 0o7) << 3
    mode = draft.stat().st_mode & 0o777
    if mode & ~allowed:
        with suppress(PermissionError):  # FAT and some shares have one mode for all files
            draft.chmod(mode & allowed)


def _exists(path: Path) -> FileExistsError:
    return FileExistsError(f"{path} exists; pass --overwrite to replace it")


def refuse_existing(path: Path, overwrite: bool) -> None:
    if not overwrite and os.path.lexists(path):
        raise _exists(path)
