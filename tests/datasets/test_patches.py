import gc

import numpy as np
import pytest
import tifffile
from conftest import python

import kdenoise
from kdenoise.datasets import image_set, workers
from kdenoise.datasets.sources import read_stacks


def test_an_epoch_shows_each_image_once_with_new_noise():
    faces = np.arange(6, dtype=np.uint8)[:, None, None] * np.full((8, 8), 40, np.uint8)
    data = kdenoise.supervised_dataset(faces, "gaussian:5", patch_size=8, batch_size=2)
    noisy, clean = map(np.concatenate, zip(*data, strict=True))
    assert sorted(np.rint(255 * clean[:, 0, 0, 0])) == [0, 40, 80, 120, 160, 200]
    np.testing.assert_array_equal(data[0][0], noisy[:2])
    data.on_epoch_end()
    assert not np.array_equal(data[0][0], noisy[:2])


def test_pairs_stay_aligned_and_share_the_noisy_images_range(gray):
    clean = gray.astype(np.uint16) + 30000
    data = kdenoise.supervised_dataset(
        clean, noisy=clean + 7, patch_size=32, augment=True, adaptive=True
    )
    noisy, target = data[0]
    assert 0.3 < noisy.max() < 1.2
    np.testing.assert_allclose(
        noisy - target, 7 / np.ptp(np.percentile(gray, (0.5, 99.5))), rtol=0.03
    )


def test_channels_follow_the_data(gray, color):
    def channels(images, **options):
        return kdenoise.supervised_dataset(images, "camera", patch_size=16, **options)[0][0].shape[
            -1
        ]

    assert channels([color, color[:50], gray]) == 3
    assert channels([np.dstack([gray] * 3)]) == channels(color, channels=1) == 1


def test_images_beyond_memory_give_the_same_batches(gray, color, monkeypatch):
    images = [gray, color[:33, :35], gray[:50].astype(np.uint16), np.stack([gray / 255] * 2)]
    in_memory = kdenoise.supervised_dataset(images, "gaussian", patch_size=16)
    monkeypatch.setattr(image_set, "_IN_MEMORY", gray.nbytes)
    mapped = kdenoise.supervised_dataset(images, "gaussian", patch_size=16)
    assert not mapped.images.stacks[-1].pixels.flags.writeable
    np.testing.assert_equal(mapped[0], in_memory[0])


def test_a_share_of_colour_samples_can_be_gray(color):
    def gray_share(share):
        options = {"patch_size": 32, "batch_size": 600, "augment": True, "gray_share": share}
        noisy = kdenoise.supervised_dataset(color, "mixed", **options)[0][0]
        return np.mean(np.ptp(noisy, axis=-1).max(axis=(1, 2)) == 0)

    assert gray_share(0) < 0.15
    assert 0.2 < gray_share(0.3) < 0.5


def test_worker_processes_make_the_same_batches_and_end_with_their_data(color, monkeypatch):
    images = [np.dstack([color, color[..., 0]]), np.stack([color[::-1]] * 2)]
    sampler = kdenoise.supervised_dataset(images, "mixed", patch_size=32, augment=True).sampler
    expected = [sampler.batch(step, 4, 1) for step in range(3)]
    maker = workers.BatchMaker(sampler, processes=2)
    maker.start()
    first, second = maker._idle.get(), maker._idle.get()
    maker._idle.put(first)
    maker._idle.put(second)
    with monkeypatch.context() as only_in_workers:
        only_in_workers.setattr(type(sampler), "sample", None)
        np.testing.assert_equal([maker.batch(step, 4, 1) for step in range(3)], expected)

    with pytest.raises(ValueError, match="negative"):  # a worker's error is raised here
        maker.batch(0, 4, -1)
    first.kill()  # and a worker's death costs no batch
    np.testing.assert_equal([maker.batch(step, 4, 1) for step in range(3)], expected)
    del maker
    gc.collect()
    assert second.poll() is not None


def test_samplers_need_no_keras():
    modules = [
        f"kdenoise.datasets.{name}" for name in ("workers", "blur_sampler", "neighbor_sampler")
    ]
    python("-c", f"import sys, {', '.join(modules)}; assert 'keras' not in sys.modules")


@pytest.mark.parametrize("form", ["nan", "masked", "no-data"])
def test_missing_pixels_reach_neither_training_nor_scores(gray, noisy_gray, form):
    image = noisy_gray.astype(np.float32)
    image[:40, :90] = np.nan if form == "nan" else -9999
    if form == "masked":
        image = np.ma.masked_equal(image, -9999)
    elif form == "no-data":
        tifffile.imwrite("a.tif", image, extratags=[("GDAL_NODATA", "s", 0, "-9999")])
        image = "a.tif"
    whole, clean = noisy_gray.astype(np.float32), gray.astype(np.float32)
    [stack] = read_stacks(image)
    assert 0 <= stack.pixels.min() < stack.pixels.max() <= 255
    scores = [kdenoise.evaluate(None, clean, noisy=each).psnr for each in (image, whole)]
    assert scores[0] == pytest.approx(scores[1], abs=1)
