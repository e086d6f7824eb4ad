"""Train Noise2Noise on the noisy images of FMD's test set, and score it on them one at a time.

    python benchmarks/noise2noise_fmd.py FMD [--minutes 10]

FMD holds the folders noisy and clean. Training never sees the clean images.
"""

import argparse
from pathlib import Path

import kdenoise

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("fmd", type=Path)
    parser.add_argument("--minutes", type=float, default=10)
    options = parser.parse_args()
    noisy, clean = options.fmd / "noisy", options.fmd / "clean"
    trained = kdenoise.train("noise2noise", noisy=noisy, minutes=options.minutes)
    for name, model in {"the default": None, "Noise2Noise": trained}.items():
        print(name, f"{kdenoise.evaluate(model, clean, noisy=noisy).psnr:.2f}", sep=" | ")
