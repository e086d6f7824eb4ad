"""Which input file goes to which output file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kdenoise.files.folders import visible_files
from kdenoise.files.formats import check_suffix, is_image

_MARK = "_denoised"


@dataclass
class Plan:
    outputs: dict[Path, Path] = field(default_factory=dict)  # by input
    skipped: list[Path] = field(default_factory=list)  # files that are not images
    earlier: list[Path] = field(default_factory=list)  # what an earlier run wrote


def _beside(path: Path) -> Path:
    if path.is_dir():
        path = path.resolve() if path.name in ("", "..") else path
        return path.with_name(path.name + _MARK)
    stem = path.stem[:-4] if path.stem.lower().endswith(".ome") else path.stem  # x.ome.tif
    return path.with_name(stem + _MARK + path.name[len(stem) :])


def _is_earlier_result(path: Path, root: Path) -> bool:
    """Whether the file, or a folder between it and `root`, is the default output of a sibling."""
    parts = [path, *(parent for parent in path.parents if root in parent.parents)]
    marked = (part for part in parts if _MARK in part.name)
    originals = {
        part.with_name("".join(part.name.rsplit(_MARK, 1)) or "_"): part for part in marked
    }
    return any(
        original.exists() and _beside(original) == part for original, part in originals.items()
    )


def _names_a_file(output: str, inputs: Sequence[Path]) -> bool:
    path = Path(output)
    if path.is_dir() or output.endswith(("/", "\\")):
        return False
    if len(inputs) == 1 and not inputs[0].is_dir():
        return bool(path.suffix)
    if is_image(path) or path.exists():
        raise ValueError(f"the output for several images must be a folder; got {path}")
    return False


def make_plan(inputs: Sequence[Path], output: str | None) -> Plan:
    """Map inputs to outputs, or raise a ValueError if two of them would share one."""
    plan = Plan()
    if output is not None and _names_a_file(output, inputs):
        check_suffix(Path(output))
        plan.outputs[inputs[0]] = Path(output)
        return plan
    by_default = {_beside(source) for source in inputs if source.exists()}
    for source in inputs:
        if source in by_default:  # a shell pattern such as * also matches what the last run wrote
            plan.earlier.append(source)
            continue
        if not source.is_dir():
            if inputs[1:] and source.exists() and not is_image(source):
                plan.skipped.append(source)
            else:
                plan.outputs[source] = (
                    _beside(source) if output is None else Path(output, source.name)
                )
            continue
        folder = _beside(source) if output is None else Path(output)
        nested = source.resolve() in folder.resolve().parents
        for path in visible_files(source):
            if not is_image(path):
                plan.skipped.append(path)
            elif _is_earlier_result(path, source) or (
                nested and folder.resolve() in path.resolve().parents
            ):
                plan.earlier.append(path)
            else:
                plan.outputs[path] = folder / path.relative_to(source)
    _settle_clashes(plan)
    if not plan.outputs:
        others = f", only {len(plan.skipped)} other files" if plan.skipped else ""
        raise ValueError(f"found no image in {', '.join(map(str, inputs))}{others}")
    return plan


def _settle_clashes(plan: Plan) -> None:
    written = {target.resolve(): source for source, target in plan.outputs.items()}
    for source in list(plan.outputs):
        maker = written.get(source.resolve())
        if maker and maker.resolve() != source.resolve():
            plan.earlier.append(source)
            del plan.outputs[source]
    owners: dict[str, Path] = {}
    for source, target in plan.outputs.items():
        # Case is ignored, as the file systems of macOS and Windows ignore it.
        owner = owners.setdefault(str(target.resolve()).casefold(), source)
        if owner != source:
            raise ValueError(f"{owner} and {source} would both be written to {target}")
