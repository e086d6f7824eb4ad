"""How long a run is. Minutes become steps once, since the learning rate follows the total."""

import math
import time
from collections.abc import Mapping

import keras

from kdenoise.datasets.patches import Patches
from kdenoise.objectives.feeding import most_read_ahead
from kdenoise.objectives.replicas import on_every_replica
from kdenoise.objectives.trainer import Trainer

TRIAL_TOTAL = 1000  # the total steps to build a trial's trainer for; any would do
_DEFAULT_MINUTES = 10
_ROUNDS, _ROUND_STEPS = 20, (50, 500)  # a checkpoint and a line of history follow each round


def check(options: Mapping[str, float | None], recipe_epochs: int | None) -> dict[str, float]:
    """The one unit that was given, with its amount, or else the default."""
    budget = {unit: amount for unit, amount in options.items() if amount is not None}
    if len(budget) > 1 or not all(0 < amount < math.inf for amount in budget.values()):
        raise ValueError(f"give one positive budget: epochs, steps or minutes; got {budget}")
    return budget or ({"epochs": recipe_epochs} if recipe_epochs else {"minutes": _DEFAULT_MINUTES})


def round_steps(total_steps: float) -> int:
    return min(max(int(total_steps // _ROUNDS), _ROUND_STEPS[0]), _ROUND_STEPS[1])


def steps_until(deadline: float, trainer: Trainer, data: Patches, pause: float) -> int:
    """The steps that end by this `time.monotonic`, from a trial that uses the trainer up.

    `pause` is the seconds that pass between two rounds.
    """
    data = trainer.prepare(data)
    data.maker.start()
    times: list[float] = []
    clock = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: times.append(time.monotonic())
    )
    # Batches pile up while the step compiles, and those would hide a slow input pipeline.
    ready, timed = most_read_ahead(data), max(12, 4 * data.workers)
    started = time.monotonic()
    trainer.fit(data.window(0, ready + timed), verbose=0, callbacks=[clock])
    step = max(times[-1] - times[-1 - timed], 1e-3) / timed
    left = deadline - times[-1] - (times[0] - started)  # the real run must be compiled too
    step += pause / round_steps(left / step)
    return min(on_every_replica(max(1, int(0.95 * left / step))))
