"""N2BeC, equation by equation."""

import keras
import numpy as np
import pytest
import scipy.ndimage
import skimage.data
import tensorflow as tf
from conftest import tiny_unet

import kdenoise
from kdenoise.objectives.n2bec import VARIANTS
from kdenoise.objectives.objective import Inputs
from kdenoise.training import recipes

SHAPE = (None, None, 1)


def make(total_steps=6, denoiser=None, **settings):
    keras.utils.set_random_seed(0)
    denoiser = denoiser or kdenoise.build_simple_unet(SHAPE, width=2)
    extractor = kdenoise.build_noise_extractor(SHAPE)
    return kdenoise.N2BeC(denoiser, extractor, total_steps, **{"split": (1, 1, 1)} | settings)


def of_recipe(name, noisy, clean, **options):
    """The trainer that `train` would make, and what it would say."""
    recipe = recipes.choose("n2bec", name, **options)
    objective, settings = recipe.objective, recipe.settings
    data = objective.dataset(Inputs(clean, noisy, adaptive=recipe.network.adaptive), settings)
    denoiser = recipe.network.unnamed(settings, data)
    decisions = objective.decide(denoiser, data, settings)
    said = " ".join(objective.explain(data, decisions))
    return objective.trainer(denoiser, settings, 10, decisions)[0], said


@pytest.fixture(scope="module")
def data(noisy_gray, gray):
    return kdenoise.n2bec_dataset(noisy_gray, gray[::-1], patch_size=16, batch_size=2)


@pytest.fixture(scope="module")
def batch(data):
    return tf.constant(data[0])


def test_each_loss_against_numpy(batch):
    trainer = make()
    trainer.frozen.set_weights([weight * 0.5 for weight in trainer.denoiser.get_weights()])
    x, blurred, clean = np.split(batch, 3, axis=-1)
    denoised = np.array(trainer.denoiser(x))
    noise = np.array(trainer.extractor(x - denoised))
    l_i, l_r = (
        np.abs(x - noise - target).mean() for target in (blurred, trainer.frozen(x).numpy())
    )
    l_c = np.abs(trainer.denoiser(np.clip(clean + noise, 0, 1)) - clean).mean()
    l_n = np.abs(denoised + noise - x).mean()
    for step, expected in ((0, l_i + 0.1 * l_n), (2, l_c + l_i + 0.1 * l_n), (4, l_c + l_r)):
        trainer.step.assign(step)
        trainer.reset_metrics()
        loss = trainer.compute_loss(batch, y_pred=trainer(batch), training=False)
        assert float(loss) == pytest.approx(expected, rel=1e-5)
        logs = trainer.get_metrics_result()
        terms = [l_i * (step < 4), l_c * (step > 0), l_r * (step == 4), l_n * (step < 4)]
        assert [float(logs[name]) for name in ("L_I", "L_C", "L_R", "L_N")] == pytest.approx(
            terms, rel=1e-5
        )


@pytest.mark.parametrize(
    ("stage", "warm_start", "expected"),
    [
        (0, False, {"L_I": "DN", "L_N": "DN"}),
        (1, False, {"L_I": "N", "L_C": "D", "L_N": "DN"}),
        (2, False, {"L_R": "N", "L_C": "D"}),
        (0, True, {"L_I": "N", "L_C": "D", "L_N": "N"}),
    ],
)
def test_which_loss_reaches_which_network(batch, stage, warm_start, expected):
    trainer = make(denoiser=tiny_unet(), warm_start=warm_start)
    with tf.GradientTape(persistent=True) as tape:
        terms = trainer.loss_terms(batch, trainer(batch), tf.constant(stage))

    def reaches(term, network):
        gradients = tape.gradient(term, network.trainable_weights)
        return any(gradient is not None and np.any(gradient) for gradient in gradients)

    networks = {"D": trainer.denoiser, "N": trainer.extractor}
    found = {
        name: "".join(k for k, n in networks.items() if reaches(t, n)) for name, t in terms.items()
    }
    assert {name: letters for name, letters in found.items() if letters} == expected


def test_stages_switch_in_one_compiled_fit_and_the_copy_stays_frozen(data):
    trainer = make(8, recursive_stages=2)
    trainer.compile("adam")
    seen = []
    watch = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda _, logs: seen.append(
            (logs["stage"], trainer.denoiser.get_weights()[0], trainer.frozen.get_weights()[0])
        )
    )
    trainer.fit(data, verbose=0, callbacks=[watch])
    stages, live, frozen = zip(*seen, strict=True)
    assert stages == (0, 0, 1, 1, 2, 2, 3, 3)
    np.testing.assert_equal(frozen[4:], (live[3], live[3], live[5], live[5]))
    assert not np.array_equal(live[3], live[5])

    trainer.save("trainer.keras")
    again = keras.models.load_model("trainer.keras")
    np.testing.assert_equal(again.get_weights(), trainer.get_weights())
    np.testing.assert_equal(
        kdenoise.load("trainer.keras").get_weights(), trainer.denoiser.get_weights()
    )


def test_the_papers_schedule_and_variants():
    def boundaries(**settings):
        return make(1100, tiny_unet(), split=(50, 950, 100), **settings).boundaries

    assert boundaries() == [50, 1000]
    assert boundaries(**VARIANTS["N2B"]) == [55]
    assert boundaries(recursive_stages=2) == [46, 917, 1008]


def test_l_n_applies_only_in_the_chosen_stages(batch):
    trainer = make(denoiser=tiny_unet(), noise_stages=("recursive",))
    terms = [trainer.loss_terms(batch, trainer(batch), tf.constant(stage)) for stage in range(4)]
    assert [float(each["L_N"]) > 0 for each in terms] == [False, False, True, True]


@pytest.mark.parametrize(
    ("blur", "reference"),
    [
        ("gaussian", lambda x: scipy.ndimage.gaussian_filter(x, 5, radius=15, mode="mirror")),
        ("median", lambda x: scipy.ndimage.median_filter(x, 31, mode="mirror")),
    ],
)
def test_blurs_of_size_31(noisy_gray, blur, reference):
    image = noisy_gray[:32, :32]
    data = kdenoise.n2bec_dataset(image, image, patch_size=32, batch_size=1)
    batch = data.prepared(blur, adaptive=False)[0][0]
    np.testing.assert_allclose(batch[..., 0], image / 255, atol=1e-6)
    np.testing.assert_allclose(batch[..., 1], reference(image / 255), atol=3e-3)


@pytest.mark.parametrize(
    "settings", [{"blur": "box"}, {"noise_stages": ("all",)}, {"total_steps": 0}, {"split": (1, 2)}]
)
def test_bad_settings(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        make(denoiser=tiny_unet(), **settings)


def test_an_autoencoder_can_be_the_denoiser(batch):
    trainer = make(denoiser=kdenoise.build_dual_sep_ae((16, 16, 1)))
    x, _, clean = np.split(batch, 3, axis=-1)
    noise = trainer.extractor(x - trainer(batch))
    l_c = np.abs(trainer.denoiser(np.clip(clean + noise, 0, 1)) - clean).mean()
    terms = trainer.loss_terms(batch, trainer(batch), tf.constant(1), training=False)
    assert float(terms["L_C"]) == pytest.approx(l_c, rel=1e-5)


def test_the_anchor_holds_the_denoiser_to_its_start(batch):
    trainer = make(denoiser=tiny_unet(), warm_start=True, anchor_weight=2)
    start = trainer(batch)
    trainer.denoiser.set_weights([weight * 1.5 for weight in trainer.denoiser.get_weights()])
    with tf.GradientTape() as tape:
        anchor = trainer.loss_terms(batch, trainer(batch), tf.constant(1))["L_A"]
    assert float(anchor) == pytest.approx(np.abs(trainer(batch) - start).mean(), rel=1e-4)
    assert np.any(tape.gradient(anchor, trainer.denoiser.trainable_weights)[0])


@pytest.mark.parametrize(
    ("noise", "stripes", "anchored"),
    [("impulse", 0, True), ("gaussian:0", 20, False), ("gaussian:20", 7, False)],
)
def test_the_default_recipe_anchors_only_a_noise_that_the_preset_knows(
    gray, noise, stripes, anchored
):
    noisy = kdenoise.add_noise(gray, noise, seed=0)
    noisy = noisy + np.random.default_rng(0).normal(0, stripes, gray.shape[1])
    trainer, said = of_recipe("default", noisy, gray)
    assert bool(trainer.anchor_weight) == anchored == ("cannot improve" in said)


@pytest.mark.parametrize(("noise", "white"), [("gaussian", True), ("camera", False)])
def test_white_noise_gets_random_signs_and_other_noise_the_rms_loss(noise, white):
    gray = skimage.data.camera()
    trainer, said = of_recipe("small", kdenoise.add_noise(gray, noise, 40, seed=0), gray)
    assert ("no random signs, and the root mean square" in said) == (not white)
    assert (trainer.random_signs, trainer.rms) == (white, not white)


def test_the_rms_loss_against_numpy(batch):
    trainer = make(rms=True, warm_start=True)
    x, blurred, clean = np.split(batch, 3, axis=-1)
    error = np.array(trainer.denoiser(np.clip(clean + x - blurred, 0, 1))) - clean
    l_c = trainer.loss_terms(batch, trainer(batch), tf.constant(0))["L_C"]
    assert float(l_c) == pytest.approx(np.sqrt((error**2).mean((1, 2, 3))).mean(), rel=1e-3)


@pytest.mark.parametrize("clip", [True, False])
def test_the_paper_recipe_clips_unless_told_not_to(gray, noisy_gray, clip):
    assert of_recipe("paper", noisy_gray, gray, patch_size=32, clip=clip)[0].clip == clip


def test_random_signs_keep_the_size_of_the_noise_and_scramble_its_shape():
    added = []

    class Spy(keras.layers.Layer):
        def call(self, images):
            added.append(images)
            return images

    denoiser = keras.Sequential([keras.Input(SHAPE), Spy()])
    trainer = make(denoiser=denoiser, warm_start=True, random_signs=True)
    batch = tf.constant(np.tile(np.float32([0.7, 0.6, 0.5]), (2, 32, 32, 1)))  # X, Y_b and c
    trainer.loss_terms(batch, batch[..., :1], tf.constant(0))
    np.testing.assert_allclose(np.abs(added[-1] - 0.5), 0.1, atol=1e-6)
    assert np.mean(added[-1]) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    ("name", "dtype", "clips"),
    [("small", np.uint8, True), ("small", np.uint16, False), ("default", np.uint8, False)],
)
def test_only_the_small_recipe_clips_and_only_8_bits(gray, noisy_gray, name, dtype, clips):
    trainer, _ = of_recipe(name, noisy_gray.astype(dtype), gray, patch_size=32, start="scratch")
    assert (trainer.clip, trainer.adaptive) == (clips, not clips)
