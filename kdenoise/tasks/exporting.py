"""`export`: a model as a file that runs without kdenoise."""

import contextlib
import io
import os
import re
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
from kdenoise.runtime.litert_file import LiteRTFile
from kdenoise.runtime.litert_trial import describe


def export(
    model: keras.Model | str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    int8: bool = False,
    overwrite: bool | None = None,
) -> Path:
    """Write a model as LiteRT (`.tflite`), `.onnx`, `.keras`, or else a SavedModel folder.

    The export takes `noisy` and returns `denoised`: float32 from 0 to 1, of shape
    (batch, height, width, channels), with any batch and sides. A fixed-size model from
    elsewhere keeps its size.

    Args:
        model: A preset's name, a path, a Keras model, or an N2BeC trainer, for its denoiser.
        path: Where to write.
        int8: For LiteRT: compute all convolutions but the first and the last in int8, which is
            faster and makes the file smaller. `denoise` needs no such export to use int8.
        overwrite: Replace what is at `path`. By default an earlier export is replaced, but not a
            `.keras` file, which may be the only copy of a trained model. A folder that holds
            anything but a SavedModel is never replaced.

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
    if int8 and write is not _litert:
        raise ValueError(f"int8 is for LiteRT, so the path must end in .tflite; got {path}")
    overwrite = write is not _keras if overwrite is None else overwrite
    refuse_existing(path, overwrite)
    denoiser = as_denoiser(model)
    with replacing(path, overwrite=overwrite) as draft:
        write(denoiser, draft)
        if int8:
            draft.write_bytes(bytes(LiteRTFile(draft.read_bytes()).to_int8()))
    return path


def _replaceable(path: Path, folder: bool) -> bool:
    if not folder or not path.is_dir():
        return path.is_dir() == folder
    names = [entry.relative_to(path).as_posix() for entry in path.rglob("*")]
    return not names or ("saved_model.pb" in names and all(map(_SAVED_MODEL.fullmatch, names)))


def _prepared(model: keras.Model) -> keras.Model:
    if keras.backend.backend() != "tensorflow":
        raise ValueError("this export needs Keras's TensorFlow backend; .keras works on any")
    return exportable(model)


def _serving(model: keras.Model) -> tuple[Any, Any]:
    """The frozen model, as a function that returns a tensor and one that names it."""
    shape = image_shape(model)
    serve = tf.function(freeze(model, shape), input_signature=signature(shape))
    named = tf.function(lambda noisy: {"denoised": serve(noisy)}, input_signature=signature(shape))
    return serve, named


def _saved_model(model: keras.Model, path: Path) -> None:
    module = tf.Module()
    module.serve, named = _serving(_prepared(model))
    tf.saved_model.save(module, str(path), dict.fromkeys(("serve", "serving_default"), named))


def _litert(model: keras.Model, path: Path) -> None:
    _, named = _serving(_prepared(model))
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        tf.saved_model.save(tf.Module(), folder, {"serving_default": named})
        content = tf.lite.TFLiteConverter.from_saved_model(folder).convert()
    description = describe(model, content)
    path.write_bytes(bytes(LiteRTFile(content).to_float16().describe(description)))


def _onnx(model: keras.Model, path: Path) -> None:
    if not find_spec("tf2onnx"):
        raise ModuleNotFoundError('ONNX export needs the onnx extra: pip install ".[onnx]"')
    import tf2onnx

    _, named = _serving(_prepared(model))
    converted, _ = tf2onnx.convert.from_function(named, named.input_signature, opset=17)
    _drop_extra_axes(converted.graph)
    path.write_bytes(converted.SerializeToString())


def _drop_extra_axes(graph: Any) -> None:
    """tf2onnx can put axes of 1 before a last Reshape's, and lose the Squeeze that follows."""
    from onnx import helper

    [output] = graph.output
    axes = output.type.tensor_type.shape.dim
    if extra := list(range(len(axes) - 4)):
        [last] = (node for node in graph.node if output.name in node.output)
        last.output[0] = "with_extra_axes"
        graph.node.append(helper.make_node("Constant", [], ["extra_axes"], value_ints=extra))
        graph.node.append(helper.make_node("Squeeze", [*last.output, "extra_axes"], [output.name]))
        del axes[: len(extra)]


def _keras(model: keras.Model, path: Path) -> None:
    model.save(path)


_OTHER_FORMATS = (".h5", ".hdf5", ".pb", ".pt", ".pth", ".lite", ".litert", ".zip")
_SAVED_MODEL = re.compile(
    r"(saved_model|fingerprint)\.pb|assets|variables(/variables\.(index|data-\d+-of-\d+))?"
)
_WRITERS: dict[str, Callable[[keras.Model, Path], None]] = {
    ".tflite": _litert,
    ".onnx": _onnx,
    ".keras": _keras,
}
