"""The training loop: rounds of `fit`, each followed by a score and a checkpoint."""

import math
import sys

import keras
import numpy as np
from tqdm import tqdm

from kdenoise.datasets.patches import Patches
from kdenoise.objectives.objective import Scorer
from kdenoise.objectives.trainer import Trainer
from kdenoise.training import checkpoint
from kdenoise.training.budget import round_steps
from kdenoise.training.checkpoint import Progress
from kdenoise.training.outputs import Outputs


def fit_in_rounds(
    trainer: Trainer,
    data: Patches,
    progress: Progress,
    model: keras.Model,
    score: Scorer,
    outputs: Outputs | None,
    verbose: bool,
) -> None:
    """Train to the end of the budget, keeping `model` at the weights of the last good round."""
    total = progress.total_steps
    model.set_weights(trainer.denoiser.get_weights())
    refresh = 0.2 if sys.stderr.isatty() or "ipykernel" in sys.modules else 30
    with tqdm(total=total, initial=progress.step, disable=not verbose, mininterval=refresh) as bar:
        tick = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: bar.update())
        while progress.step < total:
            batches = data.window(progress.step, min(round_steps(total), total - progress.step))
            history = trainer.fit(batches, verbose=0, callbacks=[tick]).history
            logs = {name: float(np.mean(values)) for name, values in history.items()}
            arrays = checkpoint.state(trainer)
            if not (math.isfinite(logs["loss"]) and all(np.isfinite(a).all() for a in arrays)):
                saved = outputs and progress.step
                kept = f"The checkpoint of step {progress.step} is kept. " if saved else ""
                raise FloatingPointError(f"the loss became NaN. {kept}Try a lower learning rate")
            progress.step += len(batches)
            model.set_weights(trainer.denoiser.get_weights())
            logs |= score(model)
            progress.history.append({"step": progress.step, **logs})
            shown = {name: value for name, value in logs.items() if not name.startswith("L_")}
            bar.set_postfix(shown, refresh=False)
            if outputs:
                outputs.save_round(arrays, progress)
