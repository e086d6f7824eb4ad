"""Train two small runs under one kind of distribution, and save the weights and logs.

python tests/training/replicas.py one|mirrored|workers|jax OUTPUT.npz
"""

import os
import sys
from contextlib import nullcontext

kind, output = sys.argv[1:]
if kind == "jax":
    os.environ["KERAS_BACKEND"] = "jax"
    sys.modules["tensorflow"] = None  # as if it were not installed
    scope = nullcontext()
else:
    import tensorflow as tf

    if kind == "mirrored":
        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 2
        )
        strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    scope = strategy.scope() if kind == "mirrored" else nullcontext()

import keras  # noqa: E402
import numpy as np  # noqa: E402

import kdenoise  # noqa: E402
from kdenoise.cli import main  # noqa: E402
from kdenoise.objectives.replicas import replicas  # noqa: E402
from kdenoise.objectives.supervised import Supervised  # noqa: E402
from kdenoise.training import devices  # noqa: E402

# Five images in batches of four: a short last batch would leave the second replica empty.
images = np.random.default_rng(0).random((5, 16, 16))
sizes = {"patch_size": 16, "batch_size": 4}
results = {}


def record(name, trainer, data):
    rng = np.random.default_rng(0)
    for weight in trainer.trainable_weights:
        weight.assign(rng.normal(0, 0.15, weight.shape))
    loss = None if name == "n2bec" else "binary_crossentropy"
    trainer.compile(keras.optimizers.SGD(0.02), loss, metrics=None if loss else [kdenoise.ssim])
    steps = []
    watch = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda _, logs: steps.append(
            [np.mean(logs[key]) for key in sorted(logs)]
        )
    )
    trainer.fit(data.window(0, 6), verbose=0, callbacks=[watch])
    results[f"{name} logs"] = steps
    results[f"{name} weights"] = np.concatenate([np.ravel(w) for w in trainer.get_weights()])


with scope, devices.choose().scope():
    results["replicas"] = replicas()
    shape = (16, 16, 1)
    denoiser = kdenoise.build_fast_unet(shape, widths=(4,), blocks=(1,))
    trainer = kdenoise.N2BeC(denoiser, kdenoise.build_noise_extractor(shape), 6, split=(1, 1, 1))
    record("n2bec", trainer, kdenoise.n2bec_dataset(images, images[::-1], **sizes))
    data = kdenoise.supervised_dataset(images, "gaussian", **sizes)
    record("dual_sep_ae", Supervised(kdenoise.build_dual_sep_ae(shape)), data)

    if kind != "one":  # the command itself, with a budget that the workers must agree on
        import skimage.io

        start, photo = f"{output}.start.keras", f"{output}.png"
        kdenoise.build_fast_unet(shape, widths=(16,), blocks=(1,)).save(start)
        skimage.io.imsave(photo, np.uint8(255 * images[0]))
        budget = "--minutes 0.01" if kind == "workers" else "--steps 3"
        method = "fast_unet" if kind == "mirrored" else "n2bec"  # N2BeC is slow to compile there
        command = f"train {method} --noisy {photo} --clean {photo} --start {start} --patch-size 16"
        assert main(f"{command} {budget} -o {output}.keras".split()) == 0
        results["output"] = (
            kdenoise.load(f"{output}.keras").predict_on_batch(images[..., None])
            if kind == "jax"
            else 0
        )

if kind == "mirrored":
    # Plain `fit`, whose last batch is one image for two replicas.
    with strategy.scope():
        model = kdenoise.build_sep_ae(shape, weights="gaussian")
        model.compile(keras.optimizers.SGD(1e-3), "binary_crossentropy")
    before = model.get_weights()
    model.fit(images[..., None], images[..., None], batch_size=4, epochs=3, verbose=0)
    changes = [np.abs(a - b).max() for a, b in zip(before, model.get_weights(), strict=True)]
    results["largest change"] = np.max(changes)

    # One GPU: XLA is on, and int32 variables stay on another device, where it cannot read them.
    def place(create, **options):
        with tf.device("CPU:1" if tf.as_dtype(options["dtype"]) == tf.int32 else "CPU:0"):
            return create(**options)

    with tf.variable_creator_scope(place):
        denoiser = kdenoise.build_fast_unet(shape, widths=(4,), blocks=(0,))
        trainer = kdenoise.N2BeC(denoiser, kdenoise.build_noise_extractor(shape), 2)
    trainer.compile("sgd", jit_compile=True)
    trainer.fit(images, images, batch_size=2, verbose=0)
    results["steps under XLA"] = trainer.step.numpy()

if kind == "jax":
    trainer.compile("sgd")
    pairs = (images[..., None], images[::-1, ..., None])
    logs = trainer.fit(iter([pairs] * 20), validation_data=pairs, verbose=0).history
    denoised = np.array(trainer.denoiser(pairs[0]))
    expected = np.mean([kdenoise.psnr(*pair) for pair in zip(pairs[1], denoised, strict=True)])
    results["val_psnr error"] = logs["val_psnr"][-1] - expected
    if all(name.startswith("cpu") for name in keras.distribution.list_devices()):
        assert main(f"{command} --device gpu -o {output}.gpu.keras".split()) == 1

np.savez(output, **results)
