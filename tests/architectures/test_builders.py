import keras
import numpy as np
import pytest
from conftest import SAVED

import kdenoise
from kdenoise.models.builders import BUILDERS
from kdenoise.models.fast_copies import for_inference, for_training
from kdenoise.models.loading import as_denoiser

PARAMETERS = {"ae": 29626, "sep_ae": 14910, "dual_ae": 81052, "dual_sep_ae": 51595}
FIRST = [(98, 50), (48, 25), (23, 25), (47, 25), (95, 25), (100, 1)]
SECOND = [(98, 25), (96, 25), (47, 50), (95, 50), (97, 25), (100, 1)]


def random(*shape):
    return np.random.default_rng(0).random(shape, dtype=np.float32)


@pytest.mark.parametrize("name", PARAMETERS)
def test_autoencoders_are_the_papers(name):
    model = getattr(kdenoise, f"build_{name}")()
    assert model.count_params() == PARAMETERS[name]
    maps = [layer.output.shape[2:] for layer in model.layers if layer.weights]
    assert maps == FIRST + SECOND * ("dual" in name)
    assert all(type(layer).__module__.startswith("keras") for layer in model.layers)


def test_first_output_is_reachable_by_name():
    assert kdenoise.build_dual_sep_ae().get_layer("first_output").output.shape[1:] == (100, 100, 1)


def test_factorized_kernels_keep_the_feature_maps():
    model = kdenoise.build_dual_sep_ae(factorized=True)
    convolutions = [layer for layer in model.layers if layer.weights]
    assert [layer.kernel_size for layer in convolutions[:2]] == [(3, 1), (1, 3)]
    assert [layer.output.shape[2:] for layer in convolutions[1::2]] == FIRST + SECOND


@pytest.mark.parametrize("name", BUILDERS)
def test_every_builder_takes_any_size_and_saves(name):
    model = BUILDERS[name]((None, None, 3))
    for sides in ((1, 1), (2, 13), (19, 8)):
        assert model(random(1, *sides, model.input_shape[-1])).shape == (1, *sides, 3)
    model.save("model.keras")
    x = random(2, 9, 14, model.input_shape[-1])
    np.testing.assert_array_equal(keras.models.load_model("model.keras")(x), model(x))
    assert BUILDERS[name]((7, 8, 1)).output_shape == (None, 7, 8, 1)


def test_any_size_form_sees_the_last_rows():
    paper = kdenoise.build_dual_sep_ae(weights="gaussian")
    x = random(1, 100, 100, 1)
    changed = x.copy()
    changed[:, -3:] = 0
    np.testing.assert_array_equal(paper(x), paper(changed))
    any_size = as_denoiser(paper)
    assert np.abs(any_size(x) - any_size(changed)).max() > 0.05
    np.testing.assert_allclose(
        any_size(x)[:, 24:-24, 24:-24], paper(x)[:, 24:-24, 24:-24], atol=1e-5
    )


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("fast_unet", {"widths": (4, 8), "blocks": (1, 0, 2)}),
        ("simple_unet", {"width": 3}),
        ("sep_ae", {"factorized": True}),
    ],
)
def test_other_shapes_load_from_their_path_alone(name, arguments):
    model = BUILDERS[name]((16, 16, 1), **arguments)
    model.save("model.keras")
    loaded = kdenoise.load("model.keras")
    assert loaded.input_shape == (None, None, None, 1)
    np.testing.assert_equal(loaded.get_weights(), model.get_weights())


def test_fast_unet_is_indifferent_to_scale_and_offset():
    model, x = kdenoise.load("fast_unet.color"), random(1, 20, 20, 3)
    offset = np.float32([3, -2, 0.5])
    np.testing.assert_allclose(model(5 * x + offset), 5 * model(x) + offset, atol=1e-4)


@pytest.mark.parametrize("shape", [(100, 100), (100, 100, 2), (0, 4, 1), None])
def test_bad_input_shape(shape):
    with pytest.raises(ValueError, match="input_shape must be"):
        kdenoise.build_ae(shape)


def test_matches_tensorflow_2_6_under_the_papers_recipe():
    old = np.load(SAVED / "tf26.npz")
    assert old["output"].std() > 0.05
    model = kdenoise.build_dual_sep_ae(weights=SAVED / "tf26.h5")
    np.testing.assert_allclose(model(old["noisy"]), old["output"], atol=1e-5)
    model.compile(keras.optimizers.Adam(1e-3), "binary_crossentropy")
    history = model.fit(old["noisy"], old["clean"], batch_size=200, epochs=3, verbose=0).history
    np.testing.assert_allclose(history["loss"], old["losses"], atol=1e-5)
    stepped = np.concatenate([weight.ravel() for weight in model.get_weights()])
    np.testing.assert_allclose(stepped, old["stepped"], atol=1e-5)


@pytest.mark.parametrize(("channels", "factorized"), [(1, False), (3, False), (1, True)])
def test_the_fast_copy_computes_the_same(channels, factorized):
    model = kdenoise.build_dual_sep_ae((None, None, channels), factorized=factorized)
    rng = np.random.default_rng(0)
    model.set_weights([rng.normal(0, 0.15, weight.shape) for weight in model.weights])
    x = random(2, 21, 30, channels)
    assert np.std(model(x)) > 0.002
    for copy in (for_inference(model), for_training(model, mixed=False)):
        np.testing.assert_allclose(copy(x), model(x), atol=1e-5)


@pytest.mark.parametrize("builder", [kdenoise.build_sep_ae, kdenoise.build_dual_sep_ae])
def test_depthwise_kernels_start_near_the_identity(builder):
    kernels = [w.numpy() for w in builder().weights if w.name == "depthwise_kernel"]
    assert kernels
    for kernel in kernels:
        assert (np.abs(kernel).reshape(9, -1).argmax(axis=0) == 4).all()
