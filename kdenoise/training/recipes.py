"""What each architecture trains with: its data, its network, its objective and its optimiser."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import keras

from kdenoise.architectures.description import image_shape, is_adaptive
from kdenoise.architectures.n2bec_networks import build_noise_extractor
from kdenoise.datasets.image_set import is_8_bit
from kdenoise.datasets.patches import Patches, supervised_dataset
from kdenoise.datasets.sources import Source
from kdenoise.models.loading import BUILDERS, load, with_side
from kdenoise.objectives.muon import FlatThenLinear, Muon
from kdenoise.objectives.n2bec import N2BeC
from kdenoise.objectives.n2bec_data import N2BeCPatches, n2bec_dataset
from kdenoise.objectives.supervised import Supervised, interior_log_mse, log_mse
from kdenoise.zoo.presets import default_preset

SCRATCH, PRESET = "scratch", "preset"
_SPLIT = (250, 750, 100)  # of N2BeC's stages, in its default recipe
_HANDLED = 0.01  # a denoiser that leaves less than this share of a noise already knows it
_WHITE = 0.05  # noise that is less correlated than this loses nothing by random signs
_SMALL = {"widths": (48, 48, 64), "blocks": (1, 1, 1, 1, 1)}
_AUTOENCODERS = ("ae", "sep_ae", "dual_ae", "dual_sep_ae")


@dataclass(frozen=True)
class Recipe:
    """The settings of a run, but for its data and its budget."""

    architecture: str
    paper: bool
    network: str
    patch_size: int
    batch_size: int
    learning_rate: float | None = None  # None follows the length of the run
    noise: str | None = None  # for clean images that come without noisy partners
    start: str = SCRATCH
    epochs: int | None = None  # the budget when none is given; None is ten minutes
    blur: str = "gaussian"
    clip: bool = True
    seed: int = 0
    small: bool = False  # N2BeC that owes nothing to a preset, with a narrow `fast_unet`

    @property
    def name(self) -> str:
        return "paper" if self.paper else "small" if self.small else "default"

    @property
    def side(self) -> int | None:
        """What the network is built for. Padding would hide an autoencoder's edges from the loss,
        and the paper's graph, which has no padding, would then get them wrong."""
        return self.patch_size if self.paper or self.architecture in _AUTOENCODERS else None


RECIPES = {
    (recipe.architecture, recipe.name): recipe
    for recipe in (
        *(Recipe(name, False, name, 64, 16, noise="gaussian:40") for name in _AUTOENCODERS),
        *(Recipe(n, True, n, 100, 200, 1e-3, "gaussian:40", epochs=40) for n in _AUTOENCODERS),
        Recipe("fast_unet", False, "fast_unet", 64, 16, noise="mixed", start=PRESET),
        Recipe("simple_unet", False, "simple_unet", 64, 16, noise="gaussian:0-50"),
        Recipe("n2bec", False, "fast_unet", 64, 8, start=PRESET),
        Recipe("n2bec", False, "fast_unet", 64, 8, small=True),
        Recipe("n2bec", True, "simple_unet", 128, 16, 2e-4, epochs=1100),
    )
}


def choose(architecture: str, name: str, **changes: Any) -> Recipe:
    """A recipe of the table, with those of the changes that are not None."""
    names = [recipe for owner, recipe in RECIPES if owner == architecture]
    if not names:
        known = ", ".join(dict.fromkeys(owner for owner, _ in RECIPES))
        raise ValueError(f"the architecture must be one of {known}; got {architecture!r}")
    if name not in names:
        raise ValueError(f"the recipe of {architecture} is {' or '.join(names)}; got {name!r}")
    changes = {key: value for key, value in changes.items() if value is not None}
    if architecture == "n2bec" and "noise" in changes:
        raise ValueError("n2bec learns the noise of the noisy images, so it takes no noise to add")
    if architecture != "n2bec" and "blur" in changes:
        raise ValueError(f"blur is a setting of n2bec, not of {architecture}")
    return replace(RECIPES[architecture, name], **changes)


def starting_model(recipe: Recipe) -> keras.Model | None:
    """The model that the user named to start from, if any."""
    if recipe.start in (SCRATCH, PRESET):
        return None
    model = load(recipe.start)
    if recipe.architecture not in ("n2bec", model.name):
        raise ValueError(f"{recipe.start} is a {model.name}, not a {recipe.architecture}")
    return with_side(model, recipe.side) if recipe.side else model


def dataset(
    recipe: Recipe,
    clean: Source | None,
    noisy: Source | None,
    channels: int | None,
    start: keras.Model | None,
) -> Patches:
    shared: dict[str, Any] = {
        "patch_size": recipe.patch_size,
        "batch_size": recipe.batch_size,
        "channels": image_shape(start)[2] if start else channels,
        "seed": recipe.seed,
    }
    adaptive = is_adaptive(start) if start else recipe.network == "fast_unet"
    if recipe.architecture == "n2bec":
        if noisy is None:
            raise ValueError("n2bec needs noisy images (--noisy)")
        if not recipe.paper:
            # The median is for sparse noise, and the flattest patches are those without it.
            shared |= {"candidates": 1 if recipe.blur == "median" else 4, "augment": True}
        return n2bec_dataset(noisy, clean, **shared).prepared(recipe.blur, adaptive)
    if clean is None:
        raise ValueError(
            f"{recipe.architecture} needs clean images (--clean); only n2bec does without"
        )
    return supervised_dataset(
        clean,
        recipe.noise if noisy is None else None,
        noisy=noisy,
        clip=recipe.clip and not str(recipe.noise).startswith("mixed"),  # which clips by itself
        augment=recipe.architecture not in _AUTOENCODERS,
        adaptive=adaptive,
        **shared,
    )


def network(recipe: Recipe, channels: int) -> keras.Model:
    """The denoiser before training, where the user named none."""
    if recipe.start == PRESET:
        return load(default_preset(channels))
    shape = (recipe.side, recipe.side, channels)
    return BUILDERS[recipe.network](shape, **_SMALL if recipe.small else {})


def _optimizer(recipe: Recipe, total_steps: int) -> keras.optimizers.Optimizer:
    if recipe.paper:
        beta_1 = 0.5 if recipe.architecture == "n2bec" else 0.9
        return keras.optimizers.Adam(recipe.learning_rate, beta_1=beta_1)
    # Long runs do best with smaller steps, and trained weights with smaller ones still.
    peak = (5e-3 if recipe.start == SCRATCH else 5e-4) * min(1, 2000 / total_steps) ** 0.3
    if recipe.architecture.startswith("dual") and recipe.start == SCRATCH:
        peak *= min(1, max(0.4, total_steps / 2000))  # after a short warm-up, more can collapse it
    return Muon(FlatThenLinear(recipe.learning_rate or peak, total_steps), weight_decay=0.03)


def _n2bec_settings(recipe: Recipe, denoiser: keras.Model, data: Patches) -> dict[str, Any]:
    clip = None if recipe.clip else False  # None leaves it to the denoiser's pixel range
    if recipe.paper or not isinstance(data, N2BeCPatches):
        return {"clip": clip}
    # Adding extracted noise to another image is wrong for impulses and for noise that follows
    # the signal. That is the best there is for a new noise, but it would spoil a known one.
    known = (
        recipe.start != SCRATCH
        and not recipe.small
        and data.share_left_by(lambda batch: keras.ops.convert_to_numpy(denoiser(batch))) < _HANDLED
    )
    # Clipping pays only in long runs, and only 8-bit images have a known white.
    if recipe.small and recipe.clip and is_8_bit(data.images.stacks):
        clip = True
    white = recipe.small and data.correlation() < _WHITE
    return {
        "clip": clip,
        "warm_start": True,
        "split": _SPLIT,
        "anchor_weight": 2.0 if known else 0.0,
        "random_signs": white,
        "rms": recipe.small and not white,
    }


def trainer(recipe: Recipe, denoiser: keras.Model, data: Patches, total_steps: int) -> keras.Model:
    """A compiled model whose `fit`, on `Patches.window`, trains the denoiser."""
    loss: Any = None
    if recipe.architecture == "n2bec":
        extractor = build_noise_extractor((None, None, image_shape(denoiser)[2]))
        model = N2BeC(
            denoiser,
            extractor,
            total_steps,
            blur=recipe.blur,
            **_n2bec_settings(recipe, denoiser, data),
        )
    elif recipe.paper:  # on logits, so that a saturated pixel has a gradient on every backend
        model = Supervised(keras.Model(denoiser.input, denoiser.get_layer("denoised").input))
        loss = keras.losses.BinaryCrossentropy(from_logits=True)
    else:
        model, loss = Supervised(denoiser), interior_log_mse if recipe.side else log_mse
    model.compile(_optimizer(recipe, total_steps), loss)
    model.optimizer.build(model.trainable_variables)
    return model
