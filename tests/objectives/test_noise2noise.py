import csv
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from conftest import db, tiny_unet
from PIL import Image

import kdenoise
from kdenoise.objectives.noise2noise import Noise2NoiseObjective
from kdenoise.objectives.objective import Inputs, Settings

CAMERA = skimage.data.camera()


def dataset(noisy, **settings):
    return Noise2NoiseObjective().dataset(Inputs(noisy=noisy, adaptive=False), Settings(**settings))


def exposures(image, noise="gaussian:20", count=4):
    return kdenoise.add_noise(np.stack([image] * count), noise, seed=0)


def test_it_learns_from_noisy_planes_and_says_so(gray, noisy_gray, capsys):
    tiny_unet().save("start.keras")
    options = {"start": "start.keras", "patch_size": 32, "batch_size": 4, "learning_rate": 5e-3}
    model = kdenoise.train(
        "noise2noise", noisy=exposures(gray), steps=100, output="m.keras", **options
    )
    denoised = np.array(model(noisy_gray[None, :, :, None] / 255))[0, :, :, 0] * 255
    assert db(gray, denoised) > db(gray, noisy_gray) + 4
    assert denoised.mean() == pytest.approx(noisy_gray.mean(), abs=1)
    last = list(csv.DictReader(Path("m.history.csv").read_text().splitlines()))[-1]
    said = capsys.readouterr().err
    assert f"Held-out loss: {float(last['held_out_loss']):.4f}, and " in said
    assert "for the starting model. Training helped" in said


@pytest.mark.parametrize("photons", [0.3, 30])
def test_the_target_keeps_the_signal_and_has_none_of_the_inputs_noise(photons):
    spots = np.where(np.hypot(*np.mgrid[-32:32, -32:32]) < 20, 1, 0.1)
    counts = np.random.default_rng(0).poisson(photons * spots, (40, 64, 64)).astype(np.uint8)
    noisy, target, weight = np.moveaxis(dataset(counts).sampler.batch(0, 40, 0), -1, 0)
    inside = (weight > 0) & (np.hypot(*np.mgrid[-31.5:32, -31.5:32]) < 18)
    assert np.mean(weight > 0) > 0.85
    assert 255 * target[inside].mean() == pytest.approx(photons, rel=0.03)
    assert abs(np.corrcoef(noisy[inside], target[inside])[0, 1]) < 0.02


def test_a_moving_scene_is_aligned_and_what_changes_is_left_out():
    clean = np.stack(
        [CAMERA[100 + 2 * t : 228 + 2 * t, 200 - 3 * t : 328 - 3 * t] for t in range(5)]
    )
    clean[2, 20:36, 40:56] = 255 - clean[2, 20:36, 40:56]  # in one plane only
    data = dataset(kdenoise.add_noise(clean, "gaussian", 8, seed=0))
    scores = ({"held_out_loss": loss} for loss in (0.5, 0.49))
    assert "Misalignment" in Noise2NoiseObjective().verdict(data, *scores)[0]
    batch = data.sampler.batch(0, 40, 0)
    noisy, target, weight = np.moveaxis(batch, -1, 0)
    assert np.mean(weight > 0) > 0.6
    assert 255 * np.std((noisy - target)[weight > 0]) < 1.15 * 8 * np.sqrt(2)


def test_the_held_out_rows_are_never_a_target_of_training(gray):
    stack = exposures(gray) // 2
    stack[:, 72:88] += 128  # marks the middle tenth
    data = dataset(stack)
    noisy, _, weight = np.moveaxis(data.sampler.batch(0, 50, 0), -1, 0)
    assert noisy.max() > 0.5 > noisy[weight > 0].max()
    held_out = type(data.sampler)(**vars(data.sampler) | {"held_out": True})
    noisy, _, weight = np.moveaxis(held_out.batch(0, 10, 0), -1, 0)
    assert noisy[weight > 0].min() > 0.5


@pytest.mark.parametrize("noise", ["gaussian:80", "film:20", "camera:15"])
def test_a_faint_scene_under_strong_or_grainy_noise_is_taken(noise):
    assert dataset(exposures(skimage.data.moon(), noise, 3)).sampler.partners[0][1].index == 2


def test_small_planes_with_one_spot_are_taken():
    spot = np.uint8(40 + 150 * np.exp(-(np.hypot(*np.mgrid[-16:16, -16:16]) ** 2) / 8))
    assert len(dataset(exposures(spot, "gaussian:10"), patch_size=16).images.stacks) == 4


def test_a_folder_is_split_into_its_scenes(gray, color):
    Path("shots").mkdir()
    shots = [*exposures(gray, count=3), color[..., 0].T, *exposures(color[..., 1], "camera", 2)]
    for number, shot in enumerate(shots):
        Image.fromarray(shot).save(f"shots/{number}.png")
    partners = [{each.index for each in plane} for plane in dataset("shots").sampler.partners]
    assert partners == [{1, 2}, {0, 2}, {0, 1}, {4}, {3}]


@pytest.mark.parametrize(
    ("planes", "message"),
    [
        (kdenoise.add_noise(CAMERA.reshape(4, 128, 4, 128).swapaxes(1, 2), seed=0), "unrelated"),
        (exposures(np.full((64, 64), 128, np.uint8)), "unrelated"),
        (np.stack([kdenoise.add_noise(CAMERA, seed=0)] * 3), "copies"),
        (CAMERA, "needs stacks"),
    ],
    ids=["other pictures", "noise alone", "copies", "one image"],
)
def test_planes_that_cannot_teach_are_refused(planes, message):
    with pytest.raises(ValueError, match=message):
        kdenoise.train("noise2noise", noisy=planes, steps=1)
