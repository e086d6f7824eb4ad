"""N2BeC (Kang and Kang, doi:10.3390/s21237827): a denoiser from noisy images alone."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops

from kdenoise.architectures.custom_layers import Tensor
from kdenoise.architectures.description import image_shape, is_adaptive
from kdenoise.datasets.blur_sampler import BLURS, blurred_target
from kdenoise.datasets.patches import Patches
from kdenoise.objectives import feeding, n2bec_inputs
from kdenoise.objectives.n2bec_data import N2BeCPatches
from kdenoise.objectives.n2bec_departures import Departures, l1
from kdenoise.objectives.n2bec_monitors import stage_aware
from kdenoise.objectives.replicas import on_tensorflow, replicas
from kdenoise.objectives.trainer import Trainer
from kdenoise.pixels.axes import round_up
from kdenoise.pixels.metrics import psnr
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


def _in_float32(network: keras.Model, training: bool) -> Callable[[Tensor], Tensor]:
    return lambda images: ops.cast(network(images, training=training), "float32")


def _stop_gradient_if(condition: Tensor, values: Tensor) -> Tensor:
    return ops.where(condition, ops.stop_gradient(values), values)


def _during(condition: Tensor, term: Tensor) -> Tensor:
    return term * ops.cast(condition, "float32")


@keras.saving.register_keras_serializable(package="kdenoise")
class N2BeC(Trainer):
    """Trains a denoiser through the paper's stages in one `fit` call. Defaults are the paper's.

    The logs hold each loss term and `stage`: 0 is initial, 1 convergence, and 2 and up are
    recursive. Their `loss` is f_D's mean absolute error on c + ñ, which can be compared from
    stage to stage; compiled metrics score the same pairs. The result is `.denoiser`.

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
    >>> trainer.fit(noisy, batch_size=2, epochs=2, verbose=0).history["stage"]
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
        any_range = is_adaptive(denoiser)
        self.clip = not any_range if clip is None else clip
        self.adaptive = any_range and not self.clip

        self.frozen = keras.models.clone_model(denoiser)  # f_D¹, the recursive stages' target
        self.frozen.set_weights(denoiser.get_weights())
        self.frozen.name = "frozen"
        self.frozen.trainable = False
        # A weight, because a Python number would be compiled into the step as a constant.
        # On TensorFlow "int" has 64 bits; an int32 stays on the CPU, where XLA on a GPU cannot
        # read it.
        self.step = self.add_weight((), "zeros", "int", trainable=False, name="step")
        self.trackers = [_Latest(name="stage"), *(keras.metrics.Mean(name=term) for term in TERMS)]
        self.error_tracker = keras.metrics.Mean(name="denoiser_error")
        self.psnr_tracker = keras.metrics.Mean(name="denoiser_psnr")
        self._has_references = False  # true while `evaluate` runs on true pairs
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
        return self._equations(batch, denoised, stage, training)[0]

    def _equations(
        self, batch: Tensor, denoised: Tensor, stage: Tensor, training: bool
    ) -> tuple[dict[str, Tensor], Tensor, Tensor]:
        """The paper's equations in its own letters. Returns the terms, c, and ĉ = f_D(c + ñ)."""
        X, Y_b, c = ops.split(batch, 3, axis=-1)
        f_D, f_N = (_in_float32(network, training) for network in (self.denoiser, self.extractor))
        departures, denoised = Departures.of(self), ops.cast(denoised, "float32")
        Y_hat = departures.estimate(denoised)
        Y_frozen = self._frozen_estimate(X, stage)  # f_D¹(X), f_D²(X), ...
        # With the losses summed as written, ñ shrinks to zero and f_D becomes the identity.
        # So after the initial stage, no gradient passes from one network into the other.
        apart = partial(_stop_gradient_if, stage > 0)

        n = f_N(apart(X - Y_hat))  # equation 2
        L_I = l1(X - n, Y_b)  # equation 3
        c_hat = f_D(departures.synthesize(c, ops.where(stage > 0, apart(n), X - Y_b)))
        L_C = departures.distance(c_hat, c)  # equation 4
        L_R = l1(X - n, Y_frozen)  # equations 5, 10 and 11
        L_N = l1(Y_hat + n, X)  # equation 6

        has_l_n = ops.take(
            ops.array([s in self.noise_stages for s in STAGES]), ops.minimum(stage, 2)
        )
        terms = {  # equations 7, 8 and 9 are the sums of these in stages 0, 1 and 2
            "L_I": _during(stage < 2, L_I),
            "L_C": _during(stage >= departures.first_stage_of_l_c, L_C),
            "L_R": _during(stage >= 2, L_R),
            "L_N": _during(has_l_n, L_N),
        }
        return terms | {"L_A": departures.anchor(denoised, Y_frozen)}, c, c_hat

    def _frozen_estimate(self, noisy: Tensor, stage: Tensor) -> Tensor:
        """The frozen copy runs only where a loss uses it."""
        used = (stage >= 2) | bool(self.anchor_weight)
        frozen = _in_float32(self.frozen, training=False)
        return ops.stop_gradient(ops.cond(used, lambda: frozen(noisy), lambda: noisy))

    def _begin_step(self, training: bool) -> Tensor:
        """The stage. A training step is also counted, and freezes f_D when that is due."""
        step = ops.cast(self.step, "int32")
        boundaries = ops.array(self.boundaries, "int32")
        if training:
            due = ops.any(step == boundaries[1:])
            for copy, weight in zip(self.frozen.weights, self.denoiser.weights, strict=True):
                copy.assign(ops.where(due, weight.value, copy.value))
            self.step.assign(self.step + 1)
        return ops.sum(ops.cast(step >= boundaries, "int32"))

    def compute_loss(
        self,
        x: Tensor = None,
        y: Tensor = None,
        y_pred: Tensor = None,
        sample_weight: None = None,
        training: bool = True,
    ) -> Tensor:
        """The sum of the stage's terms; or, for a validation pair, f_D's own error."""
        if y is not None and not training:
            return self._score(y, ops.cast(y_pred, "float32"))
        if x.shape[-1] != 3 * self.channels:
            raise ValueError(
                f"N2BeC trains through `fit`, on images of {self.channels} channels or on "
                f"n2bec_dataset(..., channels={self.channels}); got a batch of shape {x.shape}"
            )
        stage = self._begin_step(training)
        terms, clean, restored = self._equations(x, y_pred, stage, training)
        for tracker in self.trackers:
            tracker.update_state(terms.get(tracker.name, ops.cast(stage, "float32")))
        self._score(clean, restored)
        if self.compiled and self._compile_metrics is not None:
            self._compile_metrics.update_state(clean, restored)
        weights = {"L_N": self.noise_weight, "L_A": self.anchor_weight}
        total = sum(terms[name] * weights.get(name, 1) for name in TERMS)
        return total / replicas()  # their gradients are summed

    def _score(self, clean: Tensor, restored: Tensor) -> Tensor:
        errors = ops.mean(ops.abs(restored - clean), axis=(1, 2, 3))
        self.error_tracker.update_state(errors)
        self.psnr_tracker.update_state(psnr(clean, restored))
        return ops.mean(errors) / replicas()

    def get_metrics_result(self) -> dict[str, Tensor]:
        """The logs. Their `loss` is f_D's error, as the terms' sum jumps between stages."""
        logs = super().get_metrics_result()
        logs["loss"], score = logs.pop(self.error_tracker.name), logs.pop(self.psnr_tracker.name)
        if not self._has_references:
            return logs
        return {name: logs[name] for name in logs if name not in ("stage", *TERMS)} | {
            "psnr": score
        }

    def compute_metrics(
        self, x: Tensor, y: Tensor, y_pred: Tensor, sample_weight: Tensor = None
    ) -> dict[str, Tensor]:
        compiled = self._compile_metrics
        if compiled is not None and not compiled.built:  # Keras would wait for a target
            compiled.build(y_pred, y_pred)
        return super().compute_metrics(x, y, y_pred, sample_weight)

    def train_step(self, *args: Any) -> Any:
        if not on_tensorflow():  # JAX differentiates `compute_loss` by itself
            return super().train_step(*args)
        import tensorflow as tf

        batch = keras.utils.unpack_x_y_sample_weight(*args)[0]
        with tf.GradientTape() as tape:
            denoised = self(batch, training=True)
            scaled = self.optimizer.scale_loss(self.compute_loss(batch, y_pred=denoised))
        weights = self.trainable_weights
        self.optimizer.apply(tape.gradient(scaled, weights), weights)
        return self.compute_metrics(batch, None, denoised)

    def prepare(self, data: Patches) -> Patches:
        if not isinstance(data, N2BeCPatches):
            raise ValueError("N2BeC takes n2bec_dataset, or plain images; got another dataset")
        return data.prepared(self.blur, self.adaptive)

    def _form(self) -> n2bec_inputs.Form:
        height, width, _ = image_shape(self.denoiser)
        count = self.distribute_strategy.num_replicas_in_sync if on_tensorflow() else 1
        return n2bec_inputs.Form(height, width, self.channels, self.blur, self.adaptive, count)

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        *,
        steps_per_epoch: int | None = None,
        **kwargs: Any,
    ) -> keras.callbacks.History:
        """`keras.Model.fit`. Unless `steps_per_epoch` is given, the epochs share `total_steps`.

        Args:
            x: Noisy images: an array, a list of them, or a folder. Or `n2bec_dataset`. Or a
                `tf.data` set or other source of batches, each `noisy` or `(noisy, clean)`.
            y: Clean images that are unrelated to those, in any number. By default,
                scikit-image's photos.
            validation_data: True `(noisy, clean)` pairs, which give `val_psnr`; or noisy images.
        """
        if kwargs.get("sample_weight") is not None or kwargs.get("class_weight") is not None:
            raise ValueError("N2BeC has no targets to weight")
        if validation_split and validation_data is None:
            x, validation_data = n2bec_inputs.split_off(x, validation_split)
        form, step = self._form(), int(ops.convert_to_numpy(self.step))
        if validation_data is not None:
            validation_data = n2bec_inputs.for_validation(validation_data, form)
        share = math.ceil(self.total_steps / epochs)
        data = n2bec_inputs.for_training(x, y, batch_size, form, seed=step)
        if isinstance(data, Patches):  # a second call goes on to new patches
            data = self.prepare(data).window(step, steps_per_epoch or data.steps or share)
            data.batch_size = round_up(data.batch_size, form.replicas)  # so that none is empty
        else:
            data = feeding.from_stream(data)
            kwargs |= {"steps_per_epoch": steps_per_epoch or share, "shuffle": False}
        kwargs.setdefault("validation_batch_size", batch_size)
        return super().fit(
            data,
            epochs=epochs,
            verbose=verbose,
            callbacks=stage_aware(callbacks),
            validation_data=validation_data,
            **kwargs,
        )

    def evaluate(self, x: Any = None, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        """`keras.Model.evaluate`, on what `fit` takes as `validation_data`."""
        if not kwargs.get("_use_cached_eval_dataset"):  # which `fit` has prepared
            prepared = n2bec_inputs.for_validation(x if y is None else (x, y), self._form())
            x, y, _ = keras.utils.unpack_x_y_sample_weight(prepared)
        self._has_references = y is not None or not isinstance(x, np.ndarray)
        try:
            return super().evaluate(x, y, *args, **kwargs)
        finally:
            self._has_references = False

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
