"""Time what users call, from Python and from the shell, each beside a yardstick from the same run.

    python benchmarks/interfaces.py [shell] [folder] [thin] [faces] [training] [size] [calls]
        [stacks] [long]

It needs no data. `size` denoises 240 megapixels, and `long` needs 9 GB of disk. If the variable
EARLIER names a checkout of another release, `folder` is timed against that.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image
from timing import photo, race, table, training_seconds

import kdenoise
from kdenoise.pixels.ranges import from_unit

ROUNDS = 7  # for ratios so near to 1 that a machine's drift could hide them

# The child reports its own peak: the figure that the kernel gives a parent includes the parent's.
COMMAND = """
import sys
from kdenoise.cli import main
assert main(sys.argv[1:]) == 0
print(*(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def python(*arguments, **environment):
    settings = {"check": True, "capture_output": True, "env": os.environ | environment}
    return subprocess.run([sys.executable, *arguments], **settings).stdout


def command(text):
    return python("-m", "kdenoise", *text.split())


def pixels(channels, megapixels):
    return from_unit(photo(channels, megapixels)[1], np.dtype(np.uint8)).squeeze()


def ratio(work, ours, yardstick, theirs):
    return [work, f"{ours:.2f}", yardstick, f"{theirs:.2f}", f"{ours / theirs:.2f}"]


def shell():
    Image.fromarray(pixels(3, 0.25)).save("a.jpg", quality=95)
    ours, theirs = race(
        partial(command, "denoise a.jpg --overwrite"), partial(python, "-c", "import tensorflow")
    )
    yield ratio("`kdenoise denoise`, one 512×512 JPEG", ours, "`import tensorflow`", theirs)


def folder():
    whole = pixels(3, 1)
    images = [whole[:h, :w] for h, w in np.random.default_rng(0).integers(200, 800, (200, 2))]
    Path("photos").mkdir()
    for index, image in enumerate(images):
        Image.fromarray(image).save(f"photos/{index}.jpg", quality=92)
    arguments = "-m", "kdenoise", "denoise", "photos", "--overwrite"
    earlier = os.environ.get("EARLIER")
    theirs = partial(python, *arguments, PYTHONPATH=earlier)
    ours, theirs = race(
        partial(python, *arguments), theirs if earlier else partial(kdenoise.denoise, images)
    )
    yardstick = "an earlier release" if earlier else "`denoise` on their pixels"
    yield ratio("`kdenoise denoise`, 200 JPEGs of mixed sizes", ours, yardstick, theirs)


def thin():
    square = pixels(1, 1)
    ours, theirs = race(*(partial(kdenoise.denoise, x) for x in (square.reshape(1, -1), square)))
    yield ratio("`denoise`, 1×1,000,000", ours, "1000×1000", theirs)


def faces():
    images = np.random.default_rng(0).random((1000, 100, 100, 1), dtype=np.float32)
    predict = partial(kdenoise.build_dual_sep_ae(weights="gaussian").predict, images, verbose=0)
    denoise = partial(kdenoise.denoise, images, "dual_sep_ae.gaussian")
    ours, theirs = race(denoise, predict, rounds=ROUNDS)
    yield ratio("`denoise`, 1,000 faces, `dual_sep_ae`", ours, "`model.predict`", theirs)


def training():
    images = np.random.default_rng(0).random((800, 100, 100, 1), dtype=np.float32)
    model = kdenoise.build_dual_sep_ae()
    model.compile("adam", "binary_crossentropy")
    fit = partial(model.fit, images, images, verbose=0)
    two_epochs = partial(training_seconds, "dual_sep_ae", 100, clean=images, patch_size=100)
    times = [(two_epochs() / 2, *race(fit, rounds=1)) for _ in range(ROUNDS)]
    ours, theirs = np.median(times, axis=0)
    yield ratio("`train`, 800 faces, `dual_sep_ae`", ours, "`model.fit`", theirs)


def size():
    first, tile = None, pixels(3, 2.4)
    for rows, columns in ((1, 1), (2, 5), (10, 10)):
        Image.fromarray(np.tile(tile, (rows, columns, 1))).save("big.jpg", quality=92)
        began = time.perf_counter()
        peak = int(python("-c", COMMAND, "denoise", "big.jpg", "--overwrite").split()[-1])
        seconds = time.perf_counter() - began
        first = first or seconds
        work = f"`kdenoise denoise`, {2.4 * rows * columns:g} megapixels, peak {peak >> 10:,} MiB"
        yield ratio(work, seconds, "in proportion to the first", first * rows * columns)


def moving(channels, planes, side):
    """The planes of a noisy scene that drifts."""
    clean = photo(channels, (side + 64) ** 2 / 1e6)[0].squeeze()
    for plane in range(planes):
        top, left = (round(30 + 30 * turn(plane / 10)) for turn in (np.sin, np.cos))
        yield kdenoise.add_noise(clean[top : top + side, left : left + side], seed=plane)


def stacks():
    unrelated = np.ascontiguousarray(pixels(1, 4).reshape(20, 100, 20, 100).swapaxes(1, 2))
    for work, stack in {
        "gray, moving, 24×512×512": np.stack(list(moving(1, 24, 512))),
        "gray, moving, 4×2048×2048": np.stack(list(moving(1, 4, 2048))),
        "gray, moving, 400×64×64": np.stack(list(moving(1, 400, 64))),
        "gray, unrelated, 400×100×100": unrelated.reshape(400, 100, 100),
        "colour, moving, 12×512×512": np.stack(list(moving(3, 12, 512))),
    }.items():
        ours, theirs = race(*(partial(kdenoise.denoise, stack, neighbors=n) for n in (True, False)))
        yield ratio(f"`denoise`, {work}", ours, "`neighbors=False`", theirs)


def long():
    first = None
    for count in (25, 250):
        form = {"shape": (count, 2048, 2048), "dtype": np.float32, "bigtiff": True}
        tifffile.imwrite("long.tif", moving(1, count, 2048), **form, metadata={"axes": "TYX"})
        began = time.perf_counter()
        peak = int(python("-c", COMMAND, "denoise", "long.tif", "--overwrite").split()[-1])
        seconds = time.perf_counter() - began
        first = first or seconds
        gigabytes = Path("long.tif").stat().st_size / 1e9
        work = f"`kdenoise denoise`, a stack of {gigabytes:.1f} GB, peak {peak >> 10:,} MiB"
        yield ratio(work, seconds, "in proportion to the first", first * count / 25)


def calls():
    image, model = pixels(3, 4), kdenoise.load("fast_unet.color")
    smooth = cv2.GaussianBlur(photo(3, 4)[0], (0, 0), 2)
    quiet = kdenoise.add_noise(from_unit(smooth, np.dtype(np.uint16)), "gaussian", 0.5, seed=0)
    holes = np.ma.masked_array(image, np.random.default_rng(0).random(image.shape) < 0.01)
    [plain] = race(lambda: kdenoise.denoise(image))
    for work, call in {
        "`denoise`, 16 bits": lambda: kdenoise.denoise(image * np.uint16(257)),
        "`denoise`, 16 bits with faint noise": lambda: kdenoise.denoise(quiet),
        "`denoise`, 1 % of the values masked": lambda: kdenoise.denoise(holes),
        "`denoise`, the preset as a `keras.Model`": lambda: kdenoise.denoise(image, model),
        "`add_noise`, Gaussian": lambda: kdenoise.add_noise(image),
        "`add_noise`, phone": lambda: kdenoise.add_noise(image, "phone", seed=0),
        "`evaluate`": lambda: kdenoise.evaluate(None, image),
        "`load`": lambda: kdenoise.load("fast_unet.color"),
        "`export`, LiteRT": lambda: kdenoise.export(model, "m.tflite"),
        "`train`, N2BeC, to its first step": lambda: kdenoise.train(
            "n2bec", noisy=image, steps=1, verbose=False
        ),
    }.items():
        yield ratio(work, *race(call), "`denoise`, 4 megapixels, 8 bits", plain)


if __name__ == "__main__":
    every = shell, folder, thin, faces, training, size, calls, stacks, long
    parts = {part.__name__: part for part in every}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        rows = (row for name in sys.argv[1:] or parts for row in parts[name]())
        table(["work", "seconds", "yardstick", "seconds", "ratio"], rows)
