"""A model is taken for what it is, not for what its name suggests."""

import keras
import numpy as np
import pytest
from conftest import SAVED, tiny_unet

import kdenoise
from kdenoise.architectures.description import is_adaptive, total_stride
from kdenoise.models.builders import BUILDERS, builder_of


def changed(model, **settings):
    """A clone with these settings in every layer that has them."""

    def clone(layer):
        config = layer.get_config()
        suits = config.get("activation") == "relu"
        return type(layer).from_config(config | settings if suits else config)

    twin = keras.models.clone_model(model, clone_function=clone)
    twin.set_weights(model.get_weights())
    return twin


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((name, {}) for name in BUILDERS if name.endswith("ae")),
        ("dual_sep_ae", {"factorized": True}),
        ("simple_unet", {"width": 2}),
        ("fast_unet", {"widths": (4, 8, 2), "blocks": (0, 2, 1, 0, 3)}),
    ],
)
def test_our_networks_are_known_under_any_name(name, arguments):
    model = BUILDERS[name]((16, 16, 1), **arguments)
    model.name = "mine"
    assert builder_of(model) == (name, arguments)
    assert builder_of(changed(model, activation="tanh")) is None


def test_a_changed_autoencoder_runs_and_loads_as_it_is():
    model = changed(kdenoise.build_sep_ae((16, 16, 1), weights="gaussian"), activation="tanh")
    image = np.random.default_rng(0).random((1, 16, 16, 1), dtype=np.float32)
    model.save("m.keras")
    np.testing.assert_allclose(kdenoise.denoise(image, model), model(image), atol=1e-5)
    np.testing.assert_allclose(kdenoise.load("m.keras")(image), model(image), atol=1e-6)


def test_wrapping_keeps_the_pixel_range_unless_it_changes_the_function(noisy_gray):
    unet = tiny_unet()
    wrapped = keras.Sequential([keras.Input((None, None, 1)), unet])
    assert total_stride(wrapped) == total_stride(unet)
    deep = noisy_gray[:33, :35] * 50.0 + 9000
    np.testing.assert_allclose(kdenoise.denoise(deep, wrapped), kdenoise.denoise(deep, unet))
    squashed = [keras.Input((None, None, 1)), unet, keras.layers.Activation("sigmoid")]
    assert not is_adaptive(keras.Sequential(squashed))


def test_two_presets_of_one_architecture_can_be_chained():
    first, second = kdenoise.load("sep_ae.impulse"), kdenoise.build_sep_ae(weights="gaussian")
    image = np.random.default_rng(0).random((1, 100, 100, 1), dtype=np.float32)
    chain = keras.Sequential([keras.Input((100, 100, 1)), first, second])
    np.testing.assert_allclose(chain(image), second(first(image)), atol=1e-6)


def test_a_fast_unet_takes_its_shape_from_its_weights():
    model = kdenoise.build_fast_unet((None, None, 1), widths=(4, 6), blocks=(3, 2, 1))
    model.save_weights("m.weights.h5")
    again = kdenoise.build_fast_unet((None, None, 1), weights="m.weights.h5")
    np.testing.assert_equal(again.get_weights(), model.get_weights())
    old = SAVED / "0.1" / "fast_unet.keras"
    again = kdenoise.build_fast_unet((None, None, 1), weights=old)
    np.testing.assert_equal(again.get_weights(), kdenoise.load(old).get_weights())


@pytest.mark.parametrize(("channels", "parameters"), [(1, 657_664), (3, 844_928)])
def test_the_default_shapes_stay_so_that_saved_weights_fit_them(channels, parameters):
    assert kdenoise.build_fast_unet((None, None, channels)).count_params() == parameters
