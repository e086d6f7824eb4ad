"""Record `dual_sep_ae` under the paper's own TensorFlow, for a test to hold ours to.

    python3.9 -m venv tf26 && tf26/bin/pip install tensorflow==2.6.5 keras==2.6.0
    tf26/bin/python tests/tf26_fixture.py

The network is written out from the paper here, and shares no code with kdenoise.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.keras.layers import Conv2DTranspose, SeparableConv2D

assert tf.__version__.startswith("2.6."), tf.__version__
folder = Path(__file__).parent / "saved"
tf.random.set_seed(0)
model = tf.keras.Sequential(
    [
        tf.keras.Input((100, 100, 1)),
        SeparableConv2D(50, 3, activation="relu"),
        SeparableConv2D(25, 3, 2, activation="relu"),
        SeparableConv2D(25, 3, 2, activation="relu"),
        Conv2DTranspose(25, 3, 2, activation="relu"),
        Conv2DTranspose(25, 3, 2, activation="relu"),
        Conv2DTranspose(1, 6, activation="sigmoid"),
        SeparableConv2D(25, 3, activation="relu"),
        SeparableConv2D(25, 3, activation="relu"),
        SeparableConv2D(50, 3, 2, activation="relu"),
        Conv2DTranspose(50, 3, 2, activation="relu"),
        Conv2DTranspose(25, 3, activation="relu"),
        Conv2DTranspose(1, 4, activation="sigmoid"),
    ]
)

rng = np.random.RandomState(0)
rows, columns = np.mgrid[:100, :100]
clean = np.stack(
    [0.5 + 0.4 * np.sin(rows / a) * np.cos(columns / b) for a, b in ((7, 11), (13, 5))]
)
clean = clean[..., None].astype("float32")
noisy = np.clip(clean + rng.normal(0, 40 / 255, clean.shape), 0, 1).astype("float32")

# An untrained network returns 0.5 everywhere, which any other network would match.
model.compile(tf.keras.optimizers.Adam(1e-3), "binary_crossentropy")
for _ in range(200):
    model.train_on_batch(noisy, clean)
model.save_weights(str(folder / "tf26.h5"))

model.compile(tf.keras.optimizers.Adam(1e-3), "binary_crossentropy")
output = model.predict(noisy)
losses = [model.train_on_batch(noisy, clean) for _ in range(3)]
np.savez_compressed(
    folder / "tf26.npz",
    noisy=noisy,
    clean=clean,
    output=output,
    losses=losses,
    stepped=np.concatenate([weight.ravel() for weight in model.get_weights()]),
)
