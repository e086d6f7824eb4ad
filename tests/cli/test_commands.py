import json
from pathlib import Path

import numpy as np
import pytest
from conftest import db, python
from PIL import Image

import kdenoise
from kdenoise.cli import main


@pytest.fixture
def put(noisy_color):
    def put(*names):
        for name in names:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(noisy_color[:16, :16]).save(name)

    return put


def files(folder="."):
    return sorted(p.relative_to(folder).as_posix() for p in Path(folder).rglob("*") if p.is_file())


def test_the_main_job_is_silent_and_starts_no_keras(color, noisy_color):
    Image.fromarray(noisy_color).save("noisy.jpg", quality=98, subsampling=0)
    done = python(
        "-c",
        "import sys; from kdenoise.cli import main; main(['models']);"
        "main(['denoise', 'noisy.jpg', '-o', 'clean.png']);"
        "assert not {'keras', 'tensorflow'} & set(sys.modules)",
    )
    assert done.stderr == ""
    assert "fast_unet.color" in done.stdout
    assert db(color, Image.open("clean.png")) > db(color, noisy_color) + 7


def test_a_keras_model_is_silent_too(put, monkeypatch):
    put("a.png")
    kdenoise.load("n2bec.gaussian").save("mine.keras")  # an untrained one may find no noise
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL")  # after TensorFlow's import, which sets it
    assert python("-m", "kdenoise", "denoise", "a.png", "--model", "mine.keras").stderr == ""
    assert "a_denoised.png" in files()


def test_folders_are_mirrored_and_one_broken_file_stops_nothing(put, capsys):
    good = ["IMG 1.JPG", "sub/写真.png"]
    put(*(f"photos/{name}" for name in good))
    for name in ("._IMG 1.JPG", "a.MOV", "b.txt", "broken.png"):
        Path("photos", name).write_text("not an image")
    assert main(["denoise", "photos"]) == 1
    assert files("photos_denoised") == good
    errors = capsys.readouterr().err
    assert "broken.png" in errors
    assert "not an image: 1 .mov, 1 .txt" in errors


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("denoise missing.png", "no such file: missing.png"),
        ("denoise notes.txt", "not named as an image"),
        ("denoise empty", "found no image"),
        ("denoise a.png --model nope", "'nope' is neither"),
        ("denoise a.png -o b.gif", "b.gif"),
        ("denoise a.png --format dng", "only read"),
        ("denoise a.png -o b.png --format jpg", "does not agree"),
        ("denoise a.png --quality 0", "from 1 to 100"),
        ("denoise a.png --dtype float32", "PNG cannot hold 32-bit"),
        ("denoise sub -o sub", "--overwrite"),
        ("denoise a.png -o a.png", "--overwrite"),
        ("denoise a.png sub/a.png -o out", "would both be written"),
        ("denoise sub -o out.png", "must be a folder"),
        ("denoise a.png --picture a.png", "--overwrite"),
        ("denoise a.png -o b.png --picture b.png", "picture"),
        ("evaluate --clean a.png --noise snow", "noise must be one of"),
        ("export fast_unet.gray sub", "not an earlier export"),
        ("train ae --clean empty -o m.keras", "found no image"),
        ("train ae --clean a.png -o m.keras", "smaller than the 64×64 patch"),
        ("train fast_unet --noisy a.png -o m.keras", "needs clean images"),
        ("train ae --clean a.png --steps 1 --epochs 1 -o m.keras", "one positive budget"),
    ],
)
def test_errors_are_one_line_and_change_nothing(put, capsys, arguments, cause):
    put("a.png", "sub/a.png")
    Path("notes.txt").write_text("hello")
    Path("empty").mkdir()
    before = {name: Path(name).read_bytes() for name in files()}
    assert main(arguments.split()) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert {name: Path(name).read_bytes() for name in files()} == before


def test_existing_outputs_need_overwrite(put):
    put("a.png")
    Path("a_denoised.png").write_text("mine")
    assert main(["denoise", "a.png"]) == 1
    assert Path("a_denoised.png").read_text() == "mine"
    assert main(["denoise", "a.png", "--overwrite"]) == 0
    assert Image.open("a_denoised.png").size == (16, 16)


@pytest.mark.parametrize(
    "arguments",
    [lambda: ["p", "-o", "p/out"], lambda: ["p"], lambda: [str(p) for p in Path("p").iterdir()]],
)
def test_a_second_run_ignores_the_first_ones_results(put, arguments):
    put("p/a.png", "p/sub/b.png")
    assert main(["denoise", *arguments()]) == 0
    after_one = files()
    assert main(["denoise", *arguments(), "--overwrite"]) == 0
    assert files() == after_one


def test_a_full_disk_leaves_no_partial_file(put, monkeypatch):
    def fill(file, *_):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    put("a.png")
    with Image.open("a.png") as image:
        image.save("b.png", dpi=(72, 72))
    monkeypatch.setattr("PIL.PngImagePlugin.putchunk", fill)
    assert "No space" in kdenoise.denoise_files("b.png", "c.png").failed[Path("b.png")]
    assert files() == ["a.png", "b.png"]


def test_evaluate_and_pictures(gray, capsys):
    Image.fromarray(gray).save("a.png")
    assert main(["evaluate", "--clean", "a.png", "--json", "--picture", "scored.png"]) == 0
    summary = json.loads(capsys.readouterr().out)["summary"]
    assert summary["psnr"] > summary["noisy_psnr"] + 6
    assert main(["denoise", "a.png", "--picture", "compared.jpg"]) == 0
    assert min(np.std(Image.open(name)) for name in ("scored.png", "compared.jpg")) > 30
