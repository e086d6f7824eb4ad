"""The default names of results."""

from pathlib import PurePath

MARK = "_denoised"


def split(name: str) -> tuple[str, str]:
    """A file's stem and suffix, where .ome.tif is one suffix."""
    stem = PurePath(name).stem
    stem = stem[:-4] if stem.lower().endswith(".ome") else stem
    return stem, name[len(stem) :]


def marked(name: str) -> str:
    return MARK.join(split(name))
