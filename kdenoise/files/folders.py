"""Finding images in folders, and pairing them by name."""

import os
from collections import defaultdict
from pathlib import Path

from kdenoise.files.catalog import is_image

type Location = str | os.PathLike[str]


def visible_files(folder: Path, problems: dict[Path, str] | None = None) -> list[Path]:
    """Every file in a folder and its subfolders, in order, but for hidden ones.

    Links to folders are followed. One that leads back to a folder above it is listed as a file.
    A subfolder that cannot be read is an error, or else is noted in `problems`.
    """
    found = []
    pending: list[tuple[Path, tuple[Path, ...]]] = [(folder, (real(folder),))]
    while pending:
        parent, above = pending.pop()
        try:
            paths = [path for path in parent.iterdir() if not path.name.startswith(".")]
        except OSError as error:
            if problems is None or parent == folder:
                raise
            problems[parent] = f"cannot read {parent}: {error.strerror}"
            continue
        for path in paths:
            # Unlike `Path.is_dir`, this does not raise for a link that cannot be followed.
            if os.path.isdir(path) and not any(up.is_relative_to(real(path)) for up in above):  # noqa: PTH112
                pending.append((path, (*above, real(path))))
            else:
                found.append(path)
    return sorted(found)


def real(path: Path) -> Path:
    """As `Path.resolve`, which raises for a loop of links."""
    return Path(os.path.realpath(path))


def image_files(path: Path) -> list[Path]:
    """The images under a folder, or the one file that `path` names."""
    if not path.exists():
        raise FileNotFoundError(f"no such file or folder: {path}")
    images = list(filter(is_image, visible_files(path))) if path.is_dir() else [path]
    if not images:
        raise ValueError(f"found no image in {path}")
    return images


def paired_files(noisy: Path, clean: Path) -> list[tuple[Path, Path]]:
    """Files whose paths within two folders differ at most in their suffix, or two single files."""
    if noisy.is_file() and clean.is_file():
        return [(noisy, clean)]
    sides: dict[Path, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
    for side, folder in enumerate((noisy, clean)):
        for path in image_files(folder):
            name = path.relative_to(folder if folder.is_dir() else folder.parent)
            sides[name.with_suffix("")][side].append(path)
    odd = [str(path) for a, b in sides.values() if (len(a), len(b)) != (1, 1) for path in a + b]
    if odd:
        raise ValueError(
            f"each image needs one partner of the same name in the other folder; {len(odd)} "
            f"unpaired: {', '.join(odd[:3])}{', ...' * (len(odd) > 3)}"
        )
    return [(a[0], b[0]) for a, b in sides.values()]
