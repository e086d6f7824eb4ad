"""Finding images in folders, and pairing them by name."""

from __future__ import annotations

import os
from collections import defaultdict
from pathlib import Path

from kdenoise.files.formats import is_image

Location = str | os.PathLike[str]


def visible_files(folder: Path) -> list[Path]:
    """Every file in a folder and its subfolders, in order, but for hidden ones."""

    def fail(error: OSError) -> None:
        raise error

    found = []
    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(found)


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
