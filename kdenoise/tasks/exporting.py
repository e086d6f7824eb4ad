"""`export`: a model as a file that runs without kdenoise."""

from __future__ import annotations

import contextlib
import io
import os
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from kdenoise.architectures.description import image_shape
from kdenoise.files.atomic import refuse_existing, replacing
from kdenoise.models.any_size import exportable
from kdenoise.models.freezing import freeze, signature
from kdenoise.models.loading import as_denoiser
from kdenoise.runtime import winograd


def export(
    model: keras.Model | str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    overwrite: bool = True,
) -> Path:
    """Write a model as LiteRT (`.tflite`), `.onnx`, `.keras`, or else a SavedModel folder.

    The export takes `noisy` and returns `denoised`: float32 from 0 to 1, of shape
    (batch, height, width, channels), with any batch and sides. A fixed-size model from
    elsewhere keeps its size.

    Args:
        model: A preset's name, a path, a Keras model, or an N2BeC trainer, for its denoiser.
        path: Where to write.
        overwrite: Replace an earlier export. A folder that holds anything else is never replaced.

    >>> export("dual_sep_ae.gaussian", "out/faces.tflite").name
    'faces.tflite'
    """
    path = Path(path)
    if path.suffix.lower() in _OTHER_FORMATS:
        raise ValueError(
            f"an export is a .tflite, .onnx or .keras file, or a SavedModel folder; got {path}"
        )
    write = _WRITERS.get(path.suffix.lower(), _saved_model)
    if path.exists() and not _replaceable(path, folder=write is _saved_model):
        raise FileExistsError(f"{path} exists and is not an earlier export; choose another path")
    refuse_existing(path, overwrite)
    denoiser = as_denoiser(model)
    with replacing(path) as draft:
        write(denoiser, draft)
    return path


def _replaceable(path: Path, folder: bool) -> bool:
    if not folder or not path.is_dir():
        return path.is_dir() == folder
    names = {entry.name for entry in path.iterdir()}
    others = [*path.glob("assets/*"), *names - _SAVED_MODEL_FILES]
    return not names or ("saved_model.pb" in names and not others)


def _prepared(model: keras.Model) -> keras.Model:
    if keras.backend.backend() != "tensorflow":
        raise ValueError("this export needs Keras's TensorFlow backend; .keras works on any")
    return exportable(model)


def _serving(model: keras.Model, function: Callable[..., Any] | None = None) -> tuple[Any, Any]:
    """`function`, or else the frozen model, as one that returns a tensor and one that names it."""
    shape = image_shape(model)
    serve = tf.function(function or freeze(model, shape), input_signature=signature(shape))
    named = tf.function(lambda noisy: {"denoised": serve(noisy)}, input_signature=signature(shape))
    return serve, named


def _saved_model(model: keras.Model, path: Path) -> None:
    module = tf.Module()
    module.serve, named = _serving(_prepared(model))
    tf.saved_model.save(module, str(path), dict.fromkeys(("serve", "serving_default"), named))


def _litert(model: keras.Model, path: Path, **signatures: Any) -> None:
    model = _prepared(model)
    function = winograd.for_whole_images(model) if winograd.suits(model) else None
    _, signatures["serving_default"] = _serving(model, function)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        tf.saved_model.save(tf.Module(), folder, signatures)
        path.write_bytes(tf.lite.TFLiteConverter.from_saved_model(folder).convert())


def export_preset(model: keras.Model, path: Path) -> Path:
    """Write the LiteRT file that a preset ships. A `fast_unet` gets a signature for `strips`."""
    _litert(model, path, **({"strip": winograd.for_strips(model)} if winograd.suits(model) else {}))
    return path


def _onnx(model: keras.Model, path: Path) -> None:
    if not find_spec("tf2onnx"):
        raise ModuleNotFoundError('ONNX export needs the onnx extra: pip install ".[onnx]"')
    import tf2onnx

    _, named = _serving(_prepared(model))
    tf2onnx.convert.from_function(named, named.input_signature, opset=17, output_path=str(path))


def _keras(model: keras.Model, path: Path) -> None:
    model.save(path)


_OTHER_FORMATS = (".h5", ".hdf5", ".pb", ".pt", ".pth", ".lite", ".litert", ".zip")
_SAVED_MODEL_FILES = {"saved_model.pb", "fingerprint.pb", "variables", "assets"}
_WRITERS: dict[str, Callable[[keras.Model, Path], None]] = {
    ".tflite": _litert,
    ".onnx": _onnx,
    ".keras": _keras,
}
