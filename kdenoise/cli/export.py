"""Write a model in a form that runs without kdenoise.

examples:
  kdenoise export fast_unet.color denoiser/1        a SavedModel
  kdenoise export mine.keras mine.tflite            starts and runs as fast as a preset
  kdenoise export fast_unet.gray gray.tflite --int8
"""

import kdenoise
from kdenoise.cli.quiet import start_keras
from kdenoise.cli.shared import MODEL, Add


def add_arguments(add: Add) -> None:
    add("model", help=MODEL)
    add("path", help="a .tflite, .onnx or .keras file, or a folder for a SavedModel")
    add("--int8", action="store_true", help="for .tflite: smaller and faster, but less exact")
    add("--overwrite", action="store_true", help="replace an earlier export or .keras file")


def run(model: str, path: str, int8: bool = False, overwrite: bool = False) -> int:
    start_keras()
    print(kdenoise.export(model, path, int8=int8, overwrite=overwrite))
    return 0
