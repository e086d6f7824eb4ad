"""What `train` asks of an objective. A new one is a subclass, and a row in the table of recipes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import keras

from kdenoise.datasets.patches import Patches
from kdenoise.datasets.sources import Source
from kdenoise.objectives.trainer import Trainer

SCRATCH, PRESET = "scratch", "preset"

type Scores = dict[str, float]
type Scorer = Callable[[keras.Model], Scores]
type Decisions = dict[str, Any]  # JSON, as a checkpoint keeps them for the rest of the run


@dataclass(frozen=True)
class Settings:
    """What a user can change in a recipe. Checkpoints store these fields by name."""

    patch_size: int = 64
    batch_size: int = 16
    learning_rate: float | None = None  # None follows the length of the run
    noise: str | None = None  # for clean images that come without noisy partners
    start: str = SCRATCH  # or PRESET for the default one, or a preset's name, or a file
    blur: str = "gaussian"
    clip: bool = True
    seed: int = 0


@dataclass(frozen=True)
class Inputs:
    """A run's images, and the form in which its network takes them."""

    clean: Source | None = None
    noisy: Source | None = None
    validation: Source | None = None
    channels: int | None = None  # None follows the images
    adaptive: bool = True  # the pixel range
    neighbors: int = 0  # the planes that it takes beside the one to denoise

    def patches(self, settings: Settings) -> dict[str, Any]:
        """The arguments that all datasets take."""
        names = ("patch_size", "batch_size", "seed")
        return {name: getattr(settings, name) for name in names} | {"channels": self.channels}


class Objective(ABC):
    """A way to teach a denoiser: the data that it needs, its loss, and how it is scored."""

    # The options of `train` that it has no use for, each with the reason to give the user.
    refuses: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def dataset(self, inputs: Inputs, settings: Settings) -> Patches:
        """The training batches. It raises a ValueError if the images do not suit it."""

    @abstractmethod
    def trainer(
        self,
        denoiser: keras.Model,
        settings: Settings,
        total_steps: int,
        decisions: Decisions,
    ) -> tuple[Trainer, Any]:
        """A model whose `fit` trains the denoiser, and the loss to compile it with."""

    @abstractmethod
    def scorer(self, data: Patches, inputs: Inputs, settings: Settings) -> Scorer:
        """Gives the history's further columns, always from the same patches and noise."""

    def decide(self, denoiser: keras.Model, data: Patches, settings: Settings) -> Decisions:
        """What it settles once, from the data and the untrained denoiser."""
        return {}

    def explain(self, data: Patches, decisions: Decisions) -> list[str]:
        """Lines for the user before training."""
        return []

    def verdict(self, data: Patches, before: Scores, after: Scores) -> list[str]:
        """Lines for the user after training."""
        return []
