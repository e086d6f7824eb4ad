"""List the trained models that come with kdenoise.

examples:
  kdenoise models
  kdenoise models --json
"""

import dataclasses
import json

import kdenoise
from kdenoise.cli.shared import Add


def add_arguments(add: Add) -> None:
    add("--json", dest="as_json", action="store_true", help="with their data, terms and scores")


def run(as_json: bool = False) -> int:
    presets = kdenoise.list_presets()
    print(json.dumps([dataclasses.asdict(p) for p in presets], indent=2) if as_json else presets)
    return 0
