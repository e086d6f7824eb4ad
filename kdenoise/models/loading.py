"""From a preset's name or a file to a Keras model that takes any size."""

import os
import zipfile
from pathlib import Path

import keras

import kdenoise.layers  # noqa: F401  (registers all that a file may hold)
from kdenoise.architectures.empty_batches import guard_empty_batches
from kdenoise.models.builders import BUILDERS, with_side
from kdenoise.support.forks import refuse_if_forked
from kdenoise.zoo.presets import Preset, find


def load(model: str | os.PathLike[str]) -> keras.Model:
    """Open a preset by name, or a `.keras` file in Keras's safe mode.

    The model takes and returns floats from 0 to 1, at any size if its network is one of ours.
    A saved N2BeC trainer gives its denoiser.

    >>> load("dual_sep_ae.gaussian").input_shape
    (None, None, None, 1)
    """
    source = find(model)
    if isinstance(source, Preset):
        shape = (None, None, source.channels)
        return BUILDERS[source.network](shape, weights=source, **source.arguments)
    return guard_empty_batches(as_denoiser(_open(source)))


def _open(path: Path) -> keras.Model:
    refuse_if_forked()
    if path.suffix != ".keras":
        raise ValueError(
            f"a model file must be a .keras file; got {path}. "
            "Bare weights go to their builder, as in build_dual_sep_ae(weights=path)"
        )
    try:
        return keras.models.load_model(path, compile=False, safe_mode=True)
    except (ValueError, TypeError, OSError, KeyError, zipfile.BadZipFile) as error:
        cause = str(error).strip().splitlines()[0][:200]
        if not zipfile.is_zipfile(path):  # Keras would say "file not found"
            cause = "it is truncated, or is not a Keras model"
        raise ValueError(f"cannot load {path}: {cause}") from error


def as_denoiser(model: keras.Model | str | os.PathLike[str]) -> keras.Model:
    """The network to run for a name, a path, a trainer or a model: the any-size form of ours."""
    if isinstance(model, str | os.PathLike):
        return load(model)
    if not isinstance(model, keras.Model):
        raise ValueError(f"model must be a preset's name, a path or a keras.Model; got {model!r}")
    return with_side(getattr(model, "denoiser", model), None)
