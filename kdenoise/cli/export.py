"""Write a model in a form that runs without kdenoise."""

from __future__ import annotations

import kdenoise
from kdenoise.cli.quiet import start_keras
from kdenoise.cli.shared import MODEL, Add


def add_arguments(add: Add) -> None:
    add("model", help=MODEL)
    add("path", help="a .tflite, .onnx or .keras file, or a folder for a SavedModel")
    add("--overwrite", action="store_true", help="replace an earlier export")


def run(model: str, path: str, overwrite: bool = False) -> int:
    start_keras()
    print(kdenoise.export(model, path, overwrite=overwrite))
    return 0
