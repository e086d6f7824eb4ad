"""N2BeC (Kang and Kang, doi:10.3390/s21237827): a denoiser from noisy images alone."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from kdenoise.architectures.custom_layers import Tensor
from kdenoise.architectures.description import image_shape, is_adaptive
from kdenoise.objectives.devices import on_tensorflow, replicas
from kdenoise.objectives.n2bec_data import BLURS, N2BeCPatches, blurred_target
from kdenoise.objectives.trainer import Trainer
from kdenoise.pixels.ranges import PixelRange

STAGES = ("initial", "convergence", "recursive")
TERMS = ("L_I", "L_C", "L_R", "L_N", "L_A")

# The rows of the paper's tables 1, 2, 7 and 8, as arguments of N2BeC.
VARIANTS: dict[str, dict[str, Any]] = {
    "N2B": {"recursive_stages": 0, "noise_weight": 0},
    "Recursive": {"noise_weight": 0},
    "LossFunction": {"recursive_stages": 0},
    "N2BeC": {},
}


class _Latest(keras.metrics.Mean):
    """The last value given. As a mean of one, it adds up correctly over replicas."""

    def update_state(self, values: Tensor, sample_weight: None = None) -> None:
        self.total.assign(values)
        self.count.assign(1.0)


def _l1(image: Tensor, target: Tensor) -> Tensor:
    return ops.mean(ops.abs(image - target))


def _rms(image: Tensor, target: Tensor) -> Tensor:
    return ops.mean(ops.sqrt(ops.mean(ops.square(image - target), axis=(1, 2, 3)) + 1e-6))


@keras.saving.register_keras_serializable(package="kdenoise")
class N2BeC(Trainer):
    """Trains a denoiser through the paper's stages in one `fit` call. Defaults are the paper's.

    The logs hold each loss term and `stage`: 0 is initial, 1 convergence, and 2 and up are
    recursive. The result is `.denoiser`.

    Args:
        denoiser: f_D; any model from image to image.
        extractor: f_N; see `build_noise_extractor`.
        total_steps: The steps that the stages share. Any further ones stay in the last stage.
        split: The relative lengths of the initial, the convergence and each recursive stage.
        recursive_stages: 0 for the paper's N2B and LossFunction; 2 or 3 for equations 10-11.
        noise_weight: λ, the weight of L_N; 0 for the paper's N2B and Recursive.
        noise_stages: The stages in which L_N applies.
        blur: "gaussian" or "median" (for rain), of size 31: how the target Y_b is made.
        warm_start: Not in the paper. The initial stage teaches f_D on the noise X - Y_b,
            and never turns it into a blur, so a trained denoiser keeps what it knows.
        anchor_weight: Not in the paper. The weight of L_A, which holds f_D(X) to what f_D
            gave at the start. It protects a denoiser that already handles the noise.
        random_signs: Not in the paper. Each value of ñ gets a random sign before it is added
            to c. That scrambles whatever picture is left in ñ, and suits white noise alone.
        rms: Not in the paper. L_C is each patch's root mean square error. The paper's mean
            absolute error lets f_D leave what it is unsure of, such as wide streaks of rain.
        clip: Keep c + ñ between the nominal black and white, so that f_D learns what saturation
            does to noise. It is the default, but for `fast_unet`, which takes any pixel range.

    >>> import kdenoise, numpy
    >>> shape, noisy = (None, None, 1), numpy.random.rand(40, 40)
    >>> denoiser = kdenoise.build_simple_unet(shape, width=2)
    >>> trainer = N2BeC(denoiser, kdenoise.build_noise_extractor(shape), total_steps=22)
    >>> trainer.compile(optimizer="adam")
    >>> data = kdenoise.n2bec_dataset(noisy, patch_size=16, batch_size=2)
    >>> trainer.fit(data, epochs=2, verbose=0).history["stage"]
    [1.0, 2.0]
    """

    def __init__(
        self,
        denoiser: keras.Model,
        extractor: keras.Model,
        total_steps: int,
        *,
        split: Sequence[float] = (50, 950, 100),
        recursive_stages: int = 1,
        noise_weight: float = 0.1,
        noise_stages: Sequence[str] = ("initial", "convergence"),
        blur: str = "gaussian",
        warm_start: bool = False,
        anchor_weight: float = 0.0,
        random_signs: bool = False,
        rms: bool = False,
        clip: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        channels = set(filter(None, (image_shape(denoiser)[2], image_shape(extractor)[2])))
        for holds, rule, value in (
            (total_steps >= 1, "total_steps must be at least 1", total_steps),
            (len(split) == 3 and min(split) >= 0 < sum(split[:2]), "split needs 3 lengths", split),
            (recursive_stages >= 0, "recursive_stages cannot be negative", recursive_stages),
            (set(noise_stages) <= set(STAGES), f"noise_stages are among {STAGES}", noise_stages),
            (blur in BLURS, f"blur must be one of {BLURS}", blur),
            (len(channels) == 1, "both networks must take the same channels", channels),
        ):
            if not holds:
                raise ValueError(f"{rule}; got {value!r}")
        self.denoiser, self.extractor, self.channels = denoiser, extractor, channels.pop()
        self.total_steps, self.split, self.recursive_stages = total_steps, split, recursive_stages
        self.noise_weight, self.noise_stages = noise_weight, noise_stages
        self.blur, self.warm_start, self.anchor_weight = blur, warm_start, anchor_weight
        self.random_signs, self.rms = random_signs, rms
        self.clip = not is_adaptive(denoiser) if clip is None else clip
        self.adaptive = is_adaptive(denoiser) and not self.clip

        self.frozen = keras.models.clone_model(denoiser)  # f_D¹, the recursive stages' target
        self.frozen.set_weights(denoiser.get_weights())
        self.frozen.name = "frozen"
        self.frozen.trainable = False
        # A weight, because a Python number would be compiled into the step as a constant.
        self.step = self.add_weight((), "zeros", "int32", trainable=False, name="step")
        self.trackers = [_Latest(name="stage"), *(keras.metrics.Mean(name=term) for term in TERMS)]
        self.built = True

    @property
    def boundaries(self) -> list[int]:
        """The steps at which the convergence stage and each recursive stage begin."""
        lengths = [*self.split[:2], *[self.split[2]] * self.recursive_stages]
        ends = [sum(lengths[:count]) for count in range(1, len(lengths))]
        return [round(self.total_steps * end / sum(lengths)) for end in ends]

    def call(self, images: Tensor, training: bool = False) -> Tensor:
        """f_D(X), for plain images or for a batch of `n2bec_dataset`."""
        return self.denoiser(images[..., : self.channels], training=training)

    def loss_terms(
        self, batch: Tensor, denoised: Tensor, stage: Tensor, training: bool = True
    ) -> dict[str, Tensor]:
        """Each loss of equations 3-6, given f_D(X). A term that the stage lacks is zero."""

        def run(network: keras.Model, images: Tensor, training: bool = training) -> Tensor:
            return ops.cast(network(images, training=training), "float32")

        def during(condition: Tensor) -> Tensor:
            return ops.cast(condition, "float32")

        noisy, blurred, clean = ops.split(batch, 3, axis=-1)
        denoised = ops.cast(denoised, "float32")
        frozen = ops.cond(
            (stage >= 2) | bool(self.anchor_weight),
            lambda: run(self.frozen, noisy, training=False),
            lambda: noisy,
        )
        frozen = ops.stop_gradient(frozen)
        anchor = _l1(denoised, frozen) if self.anchor_weight else ops.zeros(())
        if self.warm_start:
            denoised = ops.stop_gradient(denoised)

        # Equation 2. With the losses summed as written, ñ shrinks to zero and f_D becomes the
        # identity. So after the initial stage, what ñ feeds stops at f_N's input...
        residual = noisy - denoised
        noise = run(self.extractor, ops.where(stage == 0, residual, ops.stop_gradient(residual)))
        # ...and L_C stops at ñ.
        added = ops.where(stage == 0, noisy - blurred, ops.stop_gradient(noise))
        if self.random_signs:  # the same signs at each step will do, as the patches change
            added = ops.where(keras.random.uniform(ops.shape(added), seed=0) < 0.5, added, -added)
        synthetic = ops.clip(clean + added, 0, 1) if self.clip else clean + added

        extraction = _l1(noisy - noise, ops.where(stage < 2, blurred, frozen))
        restoration = (_rms if self.rms else _l1)(run(self.denoiser, synthetic), clean)
        uses_noise_loss = ops.array([name in self.noise_stages for name in STAGES], "float32")
        return {
            "L_I": extraction * during(stage < 2),  # equation 3
            "L_C": restoration * during(stage >= 1 - self.warm_start),
            "L_R": extraction * during(stage >= 2),  # equations 5, 10 and 11
            "L_N": _l1(denoised + noise, noisy) * ops.take(uses_noise_loss, ops.minimum(stage, 2)),
            "L_A": anchor,
        }

    def compute_loss(
        self,
        x: Tensor = None,
        y: None = None,
        y_pred: Tensor = None,
        sample_weight: None = None,
        training: bool = True,
    ) -> Tensor:
        """Equations 7-9. A training call also counts the step, and freezes f_D when it is due."""
        if x.shape[-1] != 3 * self.channels:
            raise ValueError(
                f"N2BeC trains on n2bec_dataset(..., channels={self.channels}); "
                f"got a batch of shape {x.shape}"
            )
        step, boundaries = ops.convert_to_tensor(self.step), ops.array(self.boundaries, "int32")
        stage = ops.sum(ops.cast(step >= boundaries, "int32"))
        if training:
            due = ops.any(step == boundaries[1:])
            for copy, weight in zip(self.frozen.weights, self.denoiser.weights, strict=True):
                copy.assign(ops.where(due, weight.value, copy.value))
            self.step.assign(step + 1)
        terms = self.loss_terms(x, y_pred, stage, training)
        for tracker in self.trackers:
            tracker.update_state(terms.get(tracker.name, ops.cast(stage, "float32")))
        weights = {"L_N": self.noise_weight, "L_A": self.anchor_weight}
        total = sum(terms[name] * weights.get(name, 1) for name in TERMS)
        return total / replicas()  # their gradients are summed

    def train_step(self, *args: Any) -> Any:
        if not on_tensorflow():  # JAX differentiates `compute_loss` by itself
            return super().train_step(*args)
        import tensorflow as tf

        batch = keras.utils.unpack_x_y_sample_weight(*args)[0]
        with tf.GradientTape() as tape:
            loss = self.compute_loss(batch, y_pred=self(batch, training=True))
            scaled = self.optimizer.scale_loss(loss)
        weights = self.trainable_weights
        self.optimizer.apply(tape.gradient(scaled, weights), weights)
        next(m for m in self.metrics if m.name == "loss").update_state(loss * replicas())
        return self.compute_metrics()

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """`keras.Model.fit`, with the dataset fitted to this trainer's blur, range and length."""
        if isinstance(x, N2BeCPatches):
            x = x.prepared(self.blur, self.adaptive)
            share = math.ceil(self.total_steps / kwargs.get("epochs", 1))
            x.steps = kwargs.pop("steps_per_epoch", None) or x.steps or share
            x.first = int(ops.convert_to_numpy(self.step))  # a second call goes on to new patches
        return super().fit(x, *args, **kwargs)

    def explain(self, noisy: np.ndarray) -> tuple[np.ndarray, ...]:
        """X, Y_b, f_D(X) and ñ for one (height, width, channels) image, in the model's range."""
        image = PixelRange.of(noisy, self.adaptive).to_model(noisy)
        denoised = self.denoiser.predict_on_batch(image[None])[0]
        noise = self.extractor.predict_on_batch((image - denoised)[None])[0]
        return image, blurred_target(image, self.blur), denoised, noise

    def get_config(self) -> dict[str, Any]:
        names = ["total_steps", "split", "recursive_stages", "noise_weight", "noise_stages"]
        names += ["blur", "warm_start", "anchor_weight", "random_signs", "rms", "clip", "name"]
        config = {name: getattr(self, name) for name in names}
        for name in ("denoiser", "extractor"):
            config[name] = keras.saving.serialize_keras_object(getattr(self, name))
        return config

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> N2BeC:
        networks = {
            name: keras.saving.deserialize_keras_object(config[name], custom_objects)
            for name in ("denoiser", "extractor")
        }
        return cls(**config | networks)
