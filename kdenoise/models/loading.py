"""From a preset's name or a file to a Keras model that takes any size."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras

import kdenoise.layers  # noqa: F401  (registers all that a file may hold)
from kdenoise.architectures import autoencoders, fast_unet, n2bec_networks
from kdenoise.architectures.description import image_shape
from kdenoise.zoo.presets import Preset, find

BUILDERS: dict[str, Callable[..., keras.Model]] = {
    "ae": autoencoders.build_ae,
    "sep_ae": autoencoders.build_sep_ae,
    "dual_ae": autoencoders.build_dual_ae,
    "dual_sep_ae": autoencoders.build_dual_sep_ae,
    "simple_unet": n2bec_networks.build_simple_unet,
    "fast_unet": fast_unet.build_fast_unet,
}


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
        return BUILDERS[source.network](shape, weights=source.path(), **source.arguments)
    return as_denoiser(_open(source))


def _open(path: Path) -> keras.Model:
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


def with_side(model: keras.Model, side: int | None) -> keras.Model:
    """One of our networks built again for square images of this side. Others stay as they are."""
    height, width, channels = image_shape(model)
    arguments = builder_arguments(model)
    if arguments is None or (height, width) == (side, side):
        return model
    twin = BUILDERS[model.name]((side, side, channels), **arguments)
    twin.set_weights(model.get_weights())
    return twin


def builder_arguments(model: keras.Model) -> dict[str, Any] | None:
    """What a builder was given to make this model, or None for a model from elsewhere."""
    layers = {layer.name: layer for layer in model.layers}
    if model.name not in BUILDERS or not {"noisy", "denoised"} <= set(layers):
        return None
    if model.name == "fast_unet":
        return fast_unet.shape_of(layers)
    if model.name == "simple_unet":
        return {"width": layers["down_1_1"].filters}
    return {"factorized": True} if "first_encoder_1_rows" in layers else {}
