"""A builder's `weights=` argument: a preset's tag, or a file."""

from __future__ import annotations

import os
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import h5py

from kdenoise.zoo.presets import Preset, find

if TYPE_CHECKING:
    import keras

type Source = Preset | str | os.PathLike[str]
type Weights = Source | None


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is damaged, or is not a Keras weights file") from error


def _path(source: Preset | Path) -> Path:
    return source.path() if isinstance(source, Preset) else source


def stored_shapes(architecture: str, weights: Source) -> dict[str, list[tuple]]:
    """The shapes of each layer's arrays in a Keras 3 file, by the layer's class and number."""
    path = _path(find(weights, architecture))
    with _reading(path):
        packed = zipfile.Path(path, "model.weights.h5") if path.suffix == ".keras" else path
        with packed.open("rb") as stream, h5py.File(stream) as file:
            layers = file.get("layers", {})
            return {name: [a.shape for a in layers[name]["vars"].values()] for name in layers}


def load_weights(model: keras.Model, architecture: str, weights: Weights) -> keras.Model:
    """Load the weights into the model, and return it."""
    if weights is None:
        return model
    source = find(weights, architecture)
    if isinstance(source, Preset):
        if source.channels != model.output_shape[-1]:
            raise ValueError(
                f"{source.name} needs input_shape=(height, width, {source.channels}); "
                f"got {model.output_shape[1:]}"
            )
        model.name = source.model_name
    path, stored = _path(source), sum(map(len, stored_shapes(architecture, weights).values()))
    mismatch = ValueError(f"{path} does not hold the weights of this {architecture}")
    # Keras ignores what a file has too much of, such as the second half of a dual autoencoder.
    if stored > len(model.weights):
        raise mismatch
    with _reading(path), warnings.catch_warnings(action="ignore"):  # they foretell the error
        try:
            model.load_weights(path)
        except ValueError as error:
            raise mismatch from error
    return model
