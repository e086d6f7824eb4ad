"""Our metrics and our noise, inside Keras and tf.data."""

import warnings

import keras
import numpy as np
import pytest
import tensorflow as tf
from conftest import python
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import kdenoise


def test_psnr_and_ssim_are_metrics_that_agree_with_scikit_image(color):
    clean = np.float32([color[:32, :40], color[60:92, :40], color[100:132, 50:90]]) / 255
    noisy = kdenoise.add_noise(clean, "gaussian", (2, 40), seed=0)
    model = keras.Sequential([keras.Input((None, None, 3)), keras.layers.Identity()])
    model.compile("adam", "mse", metrics=[kdenoise.psnr, kdenoise.ssim])
    logs = model.evaluate(noisy, clean, batch_size=2, verbose=0, return_dict=True)
    pairs = list(zip(clean, noisy, strict=True))
    psnr = [peak_signal_noise_ratio(*pair, data_range=1) for pair in pairs]
    ssim = [structural_similarity(*pair, data_range=1, channel_axis=-1) for pair in pairs]
    assert (logs["psnr"], logs["ssim"]) == pytest.approx((np.mean(psnr), np.mean(ssim)), abs=1e-4)
    model.save("m.keras")
    again = keras.models.load_model("m.keras")
    assert again.evaluate(noisy, clean, verbose=0, return_dict=True) == pytest.approx(logs)


def test_a_single_tensor_is_not_mistaken_for_a_batch(color):
    with pytest.raises(ValueError, match="must be batches"):
        kdenoise.psnr(tf.constant(color), tf.constant(color))


def test_arrays_need_no_keras():
    python(
        "-c",
        "import sys, numpy, kdenoise as k; x = numpy.eye(8); y = k.add_noise(x);"
        "k.psnr(x, y), k.ssim(x, y); assert not {'keras', 'tensorflow'} & set(sys.modules)",
    )


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_add_noise_in_a_map_gives_each_element_and_epoch_its_own(dtype):
    unit = 1 if dtype == "uint8" else 255
    flat = tf.data.Dataset.from_tensor_slices(np.full((2, 64, 64, 1), 128 / unit, dtype))
    data, twin = (flat.map(lambda x: kdenoise.add_noise(x, "gaussian", 10, seed=0)) for _ in "ab")
    assert data.element_spec == flat.element_spec
    images = np.array([*data, *data])
    np.testing.assert_allclose(images.std(axis=(1, 2, 3)) * unit, 10, rtol=0.05)
    assert len({image.tobytes() for image in images}) == 4
    np.testing.assert_array_equal(list(twin), images[:2])


def test_add_noise_in_a_map_takes_tensors_as_level_and_seed(gray):
    data = tf.data.Dataset.range(5, 7).map(
        lambda n: kdenoise.add_noise(tf.identity(gray), "gaussian", n, seed=n)
    )
    np.testing.assert_equal(
        np.array(list(data)), [kdenoise.add_noise(gray, "gaussian", n, seed=n) for n in (5, 6)]
    )


def test_a_level_meant_for_the_unit_scale_gets_a_warning(gray):
    with pytest.warns(UserWarning, match=r"0 to 255.*pass 25\.5"):
        kdenoise.add_noise(gray / 255, "gaussian", 0.1)
    with warnings.catch_warnings(action="error"):
        for noise in ("gaussian:0", "gaussian:0-50", "gaussian:1", "speckle:0.1"):
            kdenoise.add_noise(gray / 255, noise)
        kdenoise.add_noise(gray.astype(np.uint16), "gaussian", 0.1)
