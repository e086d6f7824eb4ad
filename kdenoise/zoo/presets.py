"""The shipped weights. `weights/presets.json` is the one table that describes them."""

import hashlib
import json
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from kdenoise.support.tables import Table

# A wheel has `weights/` inside the package, and a checkout has it beside the package.
_PACKAGE = Path(__file__).parent.parent
FOLDER = _PACKAGE / "weights" if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent / "weights"


@dataclass(frozen=True)
class Preset:
    """One trained model, named "architecture.tag"."""

    name: str
    purpose: str
    network: str  # the builder, which for an `n2bec` preset is that of its f_D
    channels: int
    arguments: dict[str, Any]  # for the builder, beside `input_shape`
    adaptive: bool  # the pixel range that it takes: adaptive or nominal
    stride: int
    reach: int  # the overlap that tiles need; see `tiling.measure_reach`
    data: str
    terms: str
    command: str
    scores: dict[str, float]  # PSNR in dB, by test
    sha256: dict[str, str]  # by file suffix

    @property
    def model_name(self) -> str:
        """The Keras model's name, which must differ between the parts of a larger model."""
        return self.name.replace(".", "_")

    def path(self, suffix: str = ".weights.h5") -> Path:
        """One of the preset's files, after checking that it is whole."""
        path = FOLDER / (self.name + suffix)
        if checksum(path) != self.sha256[suffix]:
            raise ValueError(f"{path} has the wrong checksum; install kdenoise again")
        return path


class Presets(list[Preset], Table):
    """A list of presets that prints and displays as a table."""

    __repr__ = Table.__str__

    def rows(self) -> list[list[str]]:
        return [["name", "for"], *([preset.name, preset.purpose] for preset in self)]


def checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@cache
def _table() -> dict[str, Preset]:
    records = json.loads((FOLDER / "presets.json").read_text(encoding="utf-8"))
    return {record["name"]: Preset(**record) for record in records}


def list_presets() -> Presets:
    """The trained models that come with kdenoise.

    >>> "fast_unet.color" in [preset.name for preset in list_presets()]
    True
    """
    return Presets(_table().values())


def default_preset(channels: int, stack: bool = False) -> str:
    return f"{'stack' if stack else 'fast'}_unet.{'color' if channels == 3 else 'gray'}"


def find(source: Preset | str | os.PathLike[str], architecture: str | None = None) -> Preset | Path:
    """The preset with this name (or tag, given an architecture), or else the file at this path."""
    if isinstance(source, Preset):
        return source
    text = os.fspath(source)
    known = [name for name in _table() if architecture in (None, name.partition(".")[0])]
    for name in (text, f"{architecture}.{text}"):
        if name in known:
            return _table()[name]
    if Path(text).is_file():
        return Path(text)
    if Path(text).suffix in (".keras", ".h5", ".tflite"):
        raise FileNotFoundError(f"no such model file: {text}")
    owner = f"presets of {architecture}" if architecture else "presets"
    raise ValueError(
        f"{text!r} is neither a model file nor one of the {owner}: {', '.join(known) or 'none'}"
    )
