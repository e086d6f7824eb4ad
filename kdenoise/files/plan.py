"""Which input file goes to which output file."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from kdenoise.files.catalog import is_image, named_by, to_write
from kdenoise.files.folders import real, visible_files
from kdenoise.files.formats import default_suffix
from kdenoise.files.names import MARK, marked, split


@dataclass
class Plan:
    outputs: dict[Path, Path] = field(default_factory=dict)  # by input
    skipped: list[Path] = field(default_factory=list)  # files that are not images
    earlier: list[Path] = field(default_factory=list)  # what an earlier run wrote
    problems: dict[Path, str] = field(default_factory=dict)  # folders that cannot be read


def make_plan(inputs: Sequence[Path], output: str | None, format: str | None = None) -> Plan:
    """Map inputs to outputs, or raise a ValueError if two of them would share one."""
    plan = Plan()
    suffix = None if format is None else "." + format.lower().lstrip(".")
    asked = suffix and to_write(Path("*" + suffix))
    if output is not None and _names_a_file(output, inputs):
        if asked not in (None, to_write(Path(output))):
            raise ValueError(f"the format {format} does not agree with the output's name, {output}")
        plan.outputs[inputs[0]] = Path(output)
        return plan
    names_in = cache(_default_names)  # for this plan only, since folders change
    given = set(inputs)
    for source in inputs:
        # A shell pattern such as * also matches what the last run wrote.
        if inputs[1:] and _maker(source, names_in) in given:
            plan.earlier.append(source)
        elif source.is_dir():
            _add_folder(plan, source, _beside(source) if output is None else Path(output), names_in)
        elif inputs[1:] and source.exists() and not is_image(source):
            plan.skipped.append(source)
        else:
            plan.outputs[source] = _beside(source) if output is None else Path(output, source.name)
    _change_suffixes(plan, suffix)
    _settle_clashes(plan)
    if not plan.outputs:
        others = f", only {len(plan.skipped)} other files" if plan.skipped else ""
        reasons = "".join(f"; {problem}" for problem in plan.problems.values())
        raise ValueError(f"found no image in {', '.join(map(str, inputs))}{others}{reasons}")
    return plan


type Names = Callable[[Path], dict[str, Path]]


def _add_folder(plan: Plan, source: Path, folder: Path, names_in: Names) -> None:
    results = real(folder)
    apart = not real(source).is_relative_to(results)
    for path in visible_files(source, plan.problems):
        parts = [path, *(parent for parent in path.parents if source in parent.parents)]
        if not is_image(path):
            plan.skipped.append(path)
        elif any(_maker(part, names_in) for part in parts) or (
            apart and real(path.parent).is_relative_to(results)
        ):
            plan.earlier.append(path)
        else:
            plan.outputs[path] = folder / path.relative_to(source)


def _beside(path: Path) -> Path:
    if path.is_dir():
        path = path.resolve() if path.name in ("", "..") else path
        return path.with_name(path.name + MARK)
    return path.with_name(marked(path.name))


def _default_names(folder: Path) -> dict[str, Path]:
    """What is in a folder, by the names of its default outputs; a file's is without a suffix."""
    names: dict[str, Path] = {}
    for path in folder.iterdir() if folder.is_dir() else ():
        stem = split(path.name)[0] + MARK
        if is_image(path):
            names |= {stem: path, f"{stem}_{path.suffix[1:]}": path}
        names[f"{path.name}{MARK}/"] = path
    return names


def _maker(path: Path, names_in: Names) -> Path | None:
    """The file or folder beside `path` whose default output it is, in any format."""
    if MARK not in path.name:
        return None
    return names_in(path.parent).get(path.name + "/" if path.is_dir() else split(path.name)[0])


def _names_a_file(output: str, inputs: Sequence[Path]) -> bool:
    path = Path(output)
    if path.is_dir() or output.endswith(("/", "\\")):
        return False
    if len(inputs) == 1 and not inputs[0].is_dir():
        return bool(path.suffix)
    if is_image(path) or path.exists():
        raise ValueError(f"the output for several images must be a folder; got {path}")
    return False


def _change_suffixes(plan: Plan, asked: str | None) -> None:
    """Where a.NEF and a.jpg would both give a.jpg, the one that changes format gives a_NEF.jpg."""
    changed = []
    for source, target in plan.outputs.items():
        if is_image(source):
            new = target.with_suffix(asked or default_suffix(source))
            if named_by(new) is not named_by(source):
                plan.outputs[source] = new
                changed.append(source)
    taken = Counter(map(_key, plan.outputs.values()))
    for source in changed:
        target = plan.outputs[source]
        if taken[_key(target)] > 1:
            stem, suffix = split(target.name)
            plan.outputs[source] = target.with_name(f"{stem}_{source.suffix[1:]}{suffix}")


def _key(path: Path) -> str:
    """Case is ignored, as the file systems of macOS and Windows ignore it."""
    return str(real(path)).casefold()


def _settle_clashes(plan: Plan) -> None:
    written = {real(target): source for source, target in plan.outputs.items()}
    for source in list(plan.outputs):
        maker = written.get(real(source))
        if maker and real(maker) != real(source):
            plan.earlier.append(source)
            del plan.outputs[source]
    owners: dict[str, Path] = {}
    for source, target in plan.outputs.items():
        owner = owners.setdefault(_key(target), source)
        if owner != source:
            raise ValueError(f"{owner} and {source} would both be written to {target}")
