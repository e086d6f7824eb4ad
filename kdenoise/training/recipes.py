"""The table of recipes. Each names its objective, its network and its optimiser."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import keras

from kdenoise.objectives.muon import FlatThenLinear, Muon
from kdenoise.objectives.n2bec_objective import N2BeCObjective
from kdenoise.objectives.noise2noise import Noise2NoiseObjective
from kdenoise.objectives.objective import PRESET, SCRATCH, Objective, Settings
from kdenoise.objectives.supervised import (
    SupervisedObjective,
    interior_log_mse,
    logit_cross_entropy,
)
from kdenoise.training.networks import Network

type Optimizer = Callable[[Settings, int], keras.optimizers.Optimizer]  # given the total steps


def muon(settings: Settings, total_steps: int) -> keras.optimizers.Optimizer:
    # Long runs do best with smaller steps, and trained weights with smaller ones still.
    peak = (5e-3 if settings.start == SCRATCH else 5e-4) * min(1, 2000 / total_steps) ** 0.3
    return Muon(FlatThenLinear(settings.learning_rate or peak, total_steps), weight_decay=0.03)


def adam(beta_1: float) -> Optimizer:
    return lambda settings, _: keras.optimizers.Adam(settings.learning_rate, beta_1=beta_1)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """All of a run but its images and its budget."""

    objective: Objective
    network: Network
    settings: Settings = field(default_factory=Settings)
    optimizer: Optimizer = muon
    mixed_precision: bool = True  # where the device has bfloat16
    epochs: int | None = None  # the budget when none is given; None is ten minutes


def _autoencoder(builder: str) -> dict[str, Recipe]:
    # Padding would hide the edges from the loss, and the paper's graph, which has no padding,
    # would then get them wrong.
    network = Network(builder, unpadded=True)
    return {
        "default": Recipe(
            objective=SupervisedObjective(loss=interior_log_mse, augment=False),
            network=replace(network, calibrated=True),
            settings=Settings(noise="gaussian:40"),
        ),
        "paper": Recipe(
            objective=SupervisedObjective(loss=logit_cross_entropy, augment=False, on_logits=True),
            network=network,
            settings=Settings(
                patch_size=100, batch_size=200, learning_rate=1e-3, noise="gaussian:40"
            ),
            optimizer=adam(beta_1=0.9),
            mixed_precision=False,
            epochs=40,
        ),
    }


_DEFAULT_UNET = Network("fast_unet", like_default_preset=True)
_LARGE = {"widths": (64, 128, 128), "blocks": (2, 2, 4, 2, 3)}
_SMALL = {"widths": (48, 48, 64), "blocks": (1, 1, 1, 1, 1)}

# By what follows `kdenoise train`, and then by `--recipe`.
RECIPES: dict[str, dict[str, Recipe]] = {
    "fast_unet": {
        "default": Recipe(
            objective=SupervisedObjective(),
            network=_DEFAULT_UNET,
            settings=Settings(noise="mixed", start=PRESET),
        ),
        "large": Recipe(
            objective=SupervisedObjective(gray_share=0.4),
            network=Network("fast_unet", _LARGE, channels=3),
            settings=Settings(noise="mixed"),
        ),
    },
    "stack_unet": {
        "default": Recipe(
            objective=SupervisedObjective(),
            network=Network("stack_unet", like_default_preset=True),
            settings=Settings(noise="mixed", start=PRESET),
        ),
    },
    "noise2noise": {
        "default": Recipe(
            objective=Noise2NoiseObjective(),
            network=replace(_DEFAULT_UNET, any_start=True),
            settings=Settings(start=PRESET),
        ),
    },
    "n2bec": {
        "default": Recipe(
            objective=N2BeCObjective(warm_start=True, anchors_known_noise=True),
            network=replace(_DEFAULT_UNET, any_start=True),
            settings=Settings(batch_size=8, start=PRESET),
        ),
        "small": Recipe(
            objective=N2BeCObjective(warm_start=True, fits_loss_to_noise=True),
            network=Network("fast_unet", _SMALL, any_start=True),
            settings=Settings(batch_size=8),
        ),
        "paper": Recipe(
            objective=N2BeCObjective(),
            network=Network("simple_unet", unpadded=True, any_start=True),
            settings=Settings(patch_size=128, learning_rate=2e-4),
            optimizer=adam(beta_1=0.5),
            mixed_precision=False,
            epochs=1100,
        ),
    },
    "simple_unet": {
        "default": Recipe(
            objective=SupervisedObjective(),
            network=Network("simple_unet"),
            settings=Settings(noise="gaussian:0-50"),
        ),
    },
    **{name: _autoencoder(name) for name in ("ae", "sep_ae", "dual_ae", "dual_sep_ae")},
}


def choose(architecture: str, name: str = "default", **options: Any) -> Recipe:
    """A recipe of the table, checked against the options of `train` that are not None, and with
    those of them that are settings."""
    if architecture not in RECIPES:
        raise ValueError(
            f"the architecture must be one of {', '.join(RECIPES)}; got {architecture!r}"
        )
    if name not in RECIPES[architecture]:
        names = " or ".join(RECIPES[architecture])
        raise ValueError(f"the recipe of {architecture} is {names}; got {name!r}")
    recipe = RECIPES[architecture][name]
    given = {option: value for option, value in options.items() if value is not None}
    for option, reason in recipe.objective.refuses.items():
        if option in given:
            raise ValueError(f"{architecture} takes no --{option}: {reason}")
    if "noise" in given and "noisy" in given:
        raise ValueError("give either a noise to add or the noisy images, and not both")
    for option in ("patch_size", "batch_size", "learning_rate"):
        if not given.get(option, 1) > 0:
            raise ValueError(f"{option} must be positive; got {given[option]}")
    changes = {key: value for key, value in given.items() if hasattr(recipe.settings, key)}
    return replace(recipe, settings=replace(recipe.settings, **changes))
