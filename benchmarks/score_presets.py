"""Score the presets on the test sets, and write weights/presets.json and docs/presets.md.

    python benchmarks/score_presets.py DATA [PRESET ...]

DATA holds the folders named in TESTS. docs/contributing.md says where they come from.
"""

import argparse
import json
from pathlib import Path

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


# By preset and title: the folder, the noise (None for pairs), clipping, and a published figure.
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
    "dual_sep_ae.gaussian": faces("gaussian:40"),
    "dual_sep_ae.poisson": faces("poisson"),
    "dual_sep_ae.speckle": faces("speckle:0.2"),
    "dual_sep_ae.impulse": faces("impulse:0.3"),
    "dual_sep_ae.blur": faces("blur:1.5"),
}

INTRODUCTION = """# Presets

<!-- benchmarks/score_presets.py writes this page from weights/presets.json. -->

A preset is a trained model that comes with kdenoise. `kdenoise models` lists them. Pass a name to
`denoise(model=...)`, `load` or `--model`, or its tag to a builder's `weights=`.

Scores are the mean PSNR in dB from `kdenoise.evaluate` with seed 0, measured by
`python benchmarks/score_presets.py DATA`. No test image was used to train or to choose a model.
Figures beside them are their authors' own. [Contributing](contributing.md#data) describes the
folders that the commands name.
"""


def score(name, data, folder, noise, clip):
    if noise is None:
        return kdenoise.evaluate(name, data / folder / "clean", noisy=data / folder / "noisy").psnr
    return kdenoise.evaluate(name, data / folder, noise, clip=clip).psnr


def section(row):
    tests = TESTS[row["name"]]
    scores = [f"| {title} | {db:.2f} | {tests[title][3]} |" for title, db in row["scores"].items()]
    return "\n".join(
        [
            f"## {row['name']}\n\nFor {row['purpose']}.\n",
            "| test | PSNR | published |\n| --- | --- | --- |",
            *scores,
            f"\nTraining data: {row['data']}.\n\nTerms of that data: {row['terms']}.\n",
            f"```text\n{row['command']}\n```\n",
        ]
    )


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
    page = "\n".join([INTRODUCTION, *map(section, rows)])
    (ROOT / "docs" / "presets.md").write_text(page, "utf-8")


if __name__ == "__main__":
    main()
