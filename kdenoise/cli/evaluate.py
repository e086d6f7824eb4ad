"""Score a model on clean images plus noise, or on pairs.

examples:
  kdenoise evaluate --clean photos/ --noise phone:20
  kdenoise evaluate --clean clean/ --noisy noisy/ --model mine.keras --json
"""

from pathlib import Path
from typing import Any

import kdenoise
from kdenoise.cli.quiet import start_model
from kdenoise.cli.shared import MODEL, NOISE, Add


def add_arguments(add: Add) -> None:
    add("--clean", dest="clean_images", required=True, metavar="CLEAN", help="a folder or a file")
    add("--noisy", help="their noisy partners, paired by name")
    add("--noise", help=f"or else the noise to add, {NOISE}; by default, gaussian:25")
    add("--model", help=f"{MODEL}; by default, fast_unet")
    add("--no-clip", dest="clip", action="store_false", help="let noise pass black and white")
    add("--seed", type=int)
    add("--picture", type=Path, help="save a before and after picture of the first image")
    add("--overwrite", action="store_true", help="replace an existing picture")
    add("--json", dest="as_json", action="store_true")


def run(as_json: bool = False, model: str | None = None, **options: Any) -> int:
    start_model(model)
    report = kdenoise.evaluate(model, **options)
    print(report.to_json() if as_json else report)
    return 0
