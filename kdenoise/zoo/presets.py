"""The shipped weights. `weights/presets.json` is the one table that describes them."""

from __future__ import annotations

import hashlib
import json
import os
import warnings
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kdenoise.support.tables import Table

if TYPE_CHECKING:
    import keras

Weights = str | os.PathLike[str] | None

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


def default_preset(channels: int) -> str:
    return "fast_unet.color" if channels == 3 else "fast_unet.gray"


def find(source: str | os.PathLike[str], architecture: str | None = None) -> Preset | Path:
    """The preset with this name (or tag, given an architecture), or else the file at this path."""
    text = os.fspath(source)
    known = [name for name in _table() if architecture in (None, name.partition(".")[0])]
    for name in (text, f"{architecture}.{text}"):
        if name in known:
            return _table()[name]
    if Path(text).is_file():
        return Path(text)
    if Path(text).suffix in (".keras", ".h5"):
        raise FileNotFoundError(f"no such model file: {text}")
    owner = f"presets of {architecture}" if architecture else "presets"
    raise ValueError(
        f"{text!r} is neither a model file nor one of the {owner}: {', '.join(known) or 'none'}"
    )


def _stored_weights(path: Path) -> int:
    """How many arrays a Keras 3 file holds for its layers."""
    import h5py

    packed = zipfile.Path(path, "model.weights.h5") if path.suffix == ".keras" else path
    with packed.open("rb") as stream, h5py.File(stream) as file:
        return sum(len(layer["vars"]) for layer in file.get("layers", {}).values())


def load_weights(model: keras.Model, architecture: str, weights: Weights) -> keras.Model:
    """Resolve a builder's `weights=` argument, load it into the model, and return the model."""
    if weights is None:
        return model
    source = find(weights, architecture)
    if isinstance(source, Preset) and source.channels != model.input_shape[-1]:
        raise ValueError(
            f"{source.name} needs input_shape=(height, width, {source.channels}); "
            f"got {model.input_shape[1:]}"
        )
    path = source.path() if isinstance(source, Preset) else source
    try:
        with warnings.catch_warnings(action="ignore"):  # they only foretell the error
            model.load_weights(path)
        # Keras ignores what a file has too much of, such as the second half of a dual autoencoder.
        if _stored_weights(path) > len(model.weights):
            raise ValueError("the file has more layers")
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is damaged, or is not a Keras weights file") from error
    except ValueError as error:
        raise ValueError(f"{path} does not hold the weights of this {architecture}") from error
    return model
