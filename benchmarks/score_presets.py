"""Score the presets on the test sets, and write weights/presets.json and docs/presets.md.

    python benchmarks/score_presets.py DATA [PRESET ...]

DATA holds the folders named in TESTS. docs/contributing.md says where they come from.
"""

import argparse
import json
from pathlib import Path

from autoencoder_tables import ARCHITECTURES, NOISES
from rain import FORMS, rgb_and_luma

import kdenoise

ROOT = Path(__file__).parent.parent
TABLE = ROOT / "weights" / "presets.json"


def gaussian(title, folder, published):
    return {
        f"{title}, Gaussian σ {sigma}, unclipped": (folder, f"gaussian:{sigma}", False, figure)
        for sigma, figure in published.items()
    }


def dncnn(*figures):
    return {s: f"DnCNN-B {f:.2f}" for s, f in zip((15, 25, 50), figures, strict=True) if f}


def faces(noise):
    return {f"faces, {noise}, clipped": ("faces/test", noise, True, "")}


def bsd300(kind, published):
    return {
        f"BSD300, {kind} {level}, clipped": ("test/bsd300", f"{kind}:{level}", True, f"N2BeC {db}")
        for level, db in published.items()
    }


# By preset and title: the folder, the noise (for pairs, None or a form), clipping, and a rival.
TESTS = {
    "fast_unet.gray": {
        **gaussian("BSD68", "test/bsd68", dncnn(31.61, 29.16, 26.23)),
        **gaussian("Set12", "test/set12", dncnn(None, 30.36, None)),
        "confocal, real microscope": ("real/confocal", None, True, ""),
        "BSD68, no noise": ("test/bsd68", "gaussian:0", True, ""),
    },
    "fast_unet.color": {
        **gaussian("CBSD68", "test/bsd300/cbsd68", dncnn(33.90, 31.24, 27.95)),
        "CC15, real cameras": ("real/cc15", None, True, "BRDNet 36.73, DnCNN 33.86"),
        "BSD300, speckle 0.1, clipped": ("test/bsd300", "speckle:0.1", True, "N2BeC 24.33"),
        "BSD300, impulse 0.15": ("test/bsd300", "impulse:0.15", True, "N2BeC 23.71"),
        "CBSD68, no noise": ("test/bsd300/cbsd68", "gaussian:0", True, ""),
    },
    "dual_sep_ae.blur": faces("blur:1.5"),
    **{
        f"{architecture}.{noise.partition(':')[0]}": faces(noise)
        for architecture in ARCHITECTURES
        for noise in NOISES
    },
    "n2bec.gaussian": bsd300("gaussian", {"10": 34.39, "25": 29.26, "50": 24.54, "0-50": 30.15}),
    "n2bec.speckle": bsd300("speckle", {"0.1": 24.33, "0-0.2": 25.56}),
    "n2bec.impulse": bsd300("impulse", {"0.15": 23.71, "0-0.3": 24.71}),
    "n2bec.rain": {
        f"Rain100L, {form}": ("rain100l/test", form, True, "N2BeC 32.47, in one of the two")
        for form in FORMS
    },
}

INTRODUCTION = """# Presets

<!-- benchmarks/score_presets.py writes this page from weights/presets.json. -->

A preset is a trained model that comes with kdenoise. `kdenoise models` lists them. Pass a name to
`denoise(model=...)`, `load` or `--model`, or its tag to its builder's `weights=`.

Scores are the mean PSNR in dB over a test set, with the noise of seed 0, measured by
`python benchmarks/score_presets.py DATA`. No test image was used to train or to choose a model.
Figures beside them are their authors' own. [Contributing](contributing.md#data) describes the
folders that the commands name. A command repeats a recipe, but not its weights bit for bit.
"""


def score(name, data, folder, noise, clip):
    if noise in FORMS:
        return rgb_and_luma(name, data / folder)[FORMS.index(noise)]
    if noise is None:
        return kdenoise.evaluate(name, data / folder / "clean", noisy=data / folder / "noisy").psnr
    return kdenoise.evaluate(name, data / folder, noise, clip=clip).psnr


def family(row):
    architecture = row["name"].partition(".")[0]
    return "The autoencoders" if architecture in ARCHITECTURES else architecture


def section(title, rows):
    lines = [f"## {title}\n", "| preset | test | PSNR | published |", "| --- | --- | --- | --- |"]
    for row in rows:
        for number, (test, db) in enumerate(row["scores"].items()):
            name = "" if number else f"`{row['name']}`"
            lines.append(f"| {name} | {test} | {db:.2f} | {TESTS[row['name']][test][3]} |")
    for data, terms in dict.fromkeys((row["data"], row["terms"]) for row in rows):
        lines.append(f"\nTraining data: {data}. Its terms: {terms}.")
    commands = dict.fromkeys(line for row in rows for line in row["command"].splitlines())
    return "\n".join([*lines, "\n```text", *commands, "```\n"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("presets", nargs="*", help="by default, those that have no scores")
    options = parser.parse_args()
    rows = json.loads(TABLE.read_text("utf-8"))
    for row in rows:
        if row["name"] in options.presets or not row["scores"]:
            for title, test in TESTS[row["name"]].items():
                row["scores"][title] = round(score(row["name"], options.data, *test[:3]), 2)
                print(row["name"], title, row["scores"][title], sep=" | ", flush=True)
    TABLE.write_text(json.dumps(rows, indent=2, ensure_ascii=False) + "\n", "utf-8")
    sections = [
        section(title, [row for row in rows if family(row) == title])
        for title in dict.fromkeys(map(family, rows))
    ]
    page = "\n".join([INTRODUCTION, *sections])
    (ROOT / "docs" / "presets.md").write_text(page, "utf-8")


if __name__ == "__main__":
    main()
