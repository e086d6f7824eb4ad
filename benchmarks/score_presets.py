"""Score the presets on the test sets, and write weights/presets.json and docs/presets.md.

    python benchmarks/score_presets.py DATA [PRESET ...]

DATA holds the folders named in TESTS. docs/contributing.md says where they come from.
quality.py and stacks.py score the defaults.
"""

import argparse
import json
from pathlib import Path

from autoencoder_tables import ARCHITECTURES, NOISES
from rain import FORMS, rgb_and_luma

import kdenoise

ROOT = Path(__file__).parent.parent
TABLE = ROOT / "weights" / "presets.json"


def faces(noise):
    return {f"faces, {noise}, clipped": ("faces/test", noise, True, "")}


def bsd300(kind, published):
    return {
        f"BSD300, {kind} {level}, clipped": ("test/bsd300", f"{kind}:{level}", True, f"N2BeC {db}")
        for level, db in published.items()
    }


# By preset and title: the folder, the noise (for rain, a form), clipping, and a rival.
TESTS = {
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
        f"Rain100L, {form}": ("rain100l/test", form, True, "N2BeC 32.47; RGB or luma is not stated")
        for form in FORMS
    },
}

PAGE = """# Presets

<!-- benchmarks/score_presets.py writes this page from weights/presets.json. -->

A preset is a trained model that comes with kdenoise. `kdenoise models` lists them. Pass a name to
`denoise(model=...)`, `load` or `--model`. A builder takes the part after the dot, as in
`build_dual_sep_ae(weights="gaussian")`.

{names}

## Scores

Other pages have the scores of [`fast_unet`](quality.md), of [`stack_unet`](stacks.md), and of
[the four autoencoders](dual_autoencoder.md#tables-14-and-figures-512). Each score below is the mean
PSNR in dB over a test set, with the noise of seed 0, measured by
`python benchmarks/score_presets.py DATA`. No test image was used to train or to choose a model.

{scores}

## Training data and terms

{terms}

## How each was trained

[Contributing](contributing.md#data) describes the folders that these commands name. A command
repeats a recipe, but not its weights bit for bit.

{commands}
"""


def score(name, data, folder, noise, clip):
    if noise in FORMS:
        return rgb_and_luma(name, data / folder)[FORMS.index(noise)]
    return kdenoise.evaluate(name, data / folder, noise, clip=clip).psnr


def family(row):
    architecture = row["name"].partition(".")[0]
    return "the autoencoders" if architecture in ARCHITECTURES else f"`{architecture}`"


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def page(rows):
    scores = [
        ["" if number else f"`{row['name']}`", test, f"{db:.2f}", TESTS[row["name"]][test][3]]
        for row in rows
        if row["name"].startswith(("n2bec", "dual_sep_ae.blur"))
        for number, (test, db) in enumerate(row["scores"].items())
    ]
    owners, commands = {}, {}
    for row in rows:
        owners.setdefault((row["data"], row["terms"]), []).append(row)
        commands.setdefault(family(row), {}).update(dict.fromkeys(row["command"].splitlines()))
    terms = []
    for (data, its_terms), same in owners.items():
        names = ", ".join(f"`{row['name']}`" for row in same) if len(same) < 5 else family(same[0])
        terms.append(f"- For {names}: {data}. Terms: {its_terms}.")
    return PAGE.format(
        names=table(["preset", "for"], [[f"`{row['name']}`", row["purpose"]] for row in rows]),
        scores=table(["preset", "test", "PSNR", "published"], scores),
        terms="\n".join(terms),
        commands="\n\n".join(
            "\n".join([f"For {title}:\n\n```text", *lines, "```"])
            for title, lines in commands.items()
        ),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("presets", nargs="*", help="by default, those that have no scores")
    options = parser.parse_args()
    rows = json.loads(TABLE.read_text("utf-8"))
    for row in rows:
        if row["name"] in options.presets or not row["scores"]:
            for title, test in TESTS.get(row["name"], {}).items():
                row["scores"][title] = round(score(row["name"], options.data, *test[:3]), 2)
                print(row["name"], title, row["scores"][title], sep=" | ", flush=True)
    TABLE.write_text(json.dumps(rows, indent=2, ensure_ascii=False) + "\n", "utf-8")
    (ROOT / "docs" / "presets.md").write_text(page(rows), "utf-8")


if __name__ == "__main__":
    main()
