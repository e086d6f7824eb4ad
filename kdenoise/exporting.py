"""`export`: a model as a file that runs without kdenoise."""

from __future__ import annotations

import contextlib
import io
import os
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from kdenoise.files.atomic import refuse_existing, replacing
from kdenoise.loading import as_denoiser
from kdenoise.traits import image_shape


def export(
    model: keras.Model | str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    overwrite: bool = True,
) -> Path:
    """Write a model as LiteRT (`.tflite`), `.onnx`, `.keras`, or, with no suffix, a SavedModel.

    The export takes `noisy` and returns `denoised`: float32 from 0 to 1, of shape
    (batch, height, width, channels), with any batch and, for our networks, any sides.

    Args:
        model: A preset's name, a path, a Keras model, or an N2BeC trainer, for its denoiser.
        path: Where to write.
        overwrite: Replace an earlier export. A folder that holds anything else is never replaced.

    >>> export("dual_sep_ae.gaussian", "out/faces.tflite").name
    'faces.tflite'
    """
    path = Path(path)
    write = _WRITERS.get(path.suffix.lower())
    if write is None:
        if path.suffix[1:2].isalpha():
            raise ValueError(
                f"an export is a .tflite, .onnx or .keras file, or a SavedModel folder; got {path}"
            )
        write = _saved_model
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


def _frozen(model: keras.Model) -> tuple[Any, list[tf.TensorSpec]]:
    """The model as a function with constant weights, which TensorFlow 2.6 can also run."""
    if keras.backend.backend() != "tensorflow":
        raise ValueError("this export needs Keras's TensorFlow backend; .keras works on any")
    signature = [tf.TensorSpec((None, *image_shape(model)), tf.float32, name="noisy")]
    traced = tf.function(lambda noisy: tf.cast(model(noisy, training=False), tf.float32))
    constant = convert_variables_to_constants_v2(traced.get_concrete_function(*signature))
    return lambda noisy: constant(noisy)[0], signature


def _by_name(function: Any, signature: list[tf.TensorSpec]) -> Any:
    return tf.function(lambda noisy: {"denoised": function(noisy)}, input_signature=signature)


def _saved_model(model: keras.Model, path: Path) -> None:
    function, signature = _frozen(model)
    module = tf.Module()
    module.serve = tf.function(function, input_signature=signature)
    signatures = dict.fromkeys(("serve", "serving_default"), _by_name(module.serve, signature))
    tf.saved_model.save(module, str(path), signatures=signatures)


def _litert(model: keras.Model, path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        _saved_model(model, Path(folder))
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, ["serving_default"])
        path.write_bytes(converter.convert())


def _onnx(model: keras.Model, path: Path) -> None:
    if not find_spec("tf2onnx"):
        raise ModuleNotFoundError('ONNX export needs the onnx extra: pip install ".[onnx]"')
    import tf2onnx

    function, signature = _frozen(model)
    named = _by_name(function, signature)
    tf2onnx.convert.from_function(named, signature, opset=17, output_path=str(path))


def _keras(model: keras.Model, path: Path) -> None:
    model.save(path)


_SAVED_MODEL_FILES = {"saved_model.pb", "fingerprint.pb", "variables", "assets"}
_WRITERS = {".tflite": _litert, ".onnx": _onnx, ".keras": _keras}
