"""The two networks of N2BeC (Kang and Kang, doi:10.3390/s21237827)."""

import keras
from keras import layers

from kdenoise.architectures.custom_layers import Shape, Tensor
from kdenoise.architectures.frame import frame, image_input
from kdenoise.zoo.weights import Weights, load_weights


def _block(x: Tensor, filters: int, name: str) -> Tensor:
    for number in (1, 2):
        x = layers.Conv2D(filters, 3, padding="same", activation="relu", name=f"{name}_{number}")(x)
    return x


def build_simple_unet(
    input_shape: Shape = (None, None, 3), *, weights: Weights = None, width: int = 32
) -> keras.Model:
    """N2BeC's denoiser f_D; floats 0 to 1 in and out.

    Args:
        input_shape: (height, width, 1 or 3). Sides other than multiples of 8 are padded inside.
        weights: None, or a file.
        width: Filters at full resolution. The lower levels have 2, 4 and 4 times as many.

    >>> build_simple_unet().count_params()
    841347
    """
    inputs = image_input(input_shape)
    x, crop = frame(inputs, multiple=8)
    skips = []
    for level, factor in enumerate((1, 2, 4), 1):
        skips.append(_block(x, factor * width, f"down_{level}"))
        x = layers.MaxPooling2D(2, name=f"pool_{level}")(skips[-1])
    x = _block(x, 4 * width, "bottom")
    for level, factor in ((3, 2), (2, 1), (1, 1)):
        x = layers.UpSampling2D(2, interpolation="bilinear", name=f"upsample_{level}")(x)
        x = layers.Concatenate(name=f"skip_{level}")([x, skips.pop()])
        x = _block(x, factor * width, f"up_{level}")
    x = layers.Conv2D(inputs.shape[-1], 3, padding="same", dtype="float32", name="denoised")(x)
    return load_weights(keras.Model(inputs, crop(x), name="simple_unet"), "simple_unet", weights)


def build_noise_extractor(
    input_shape: Shape = (None, None, 3), *, weights: Weights = None
) -> keras.Model:
    """N2BeC's f_N, which takes X - f_D(X) and returns the noise in it.

    >>> build_noise_extractor((64, 64, 1)).output_shape
    (None, 64, 64, 1)
    """
    x = inputs = image_input(input_shape)
    # Replicas drift apart unless they share batch statistics, which only TensorFlow offers.
    synchronized = keras.backend.backend() == "tensorflow"
    for number in (1, 2):
        x = layers.Conv2D(32, 3, padding="same", use_bias=False, name=f"conv_{number}")(x)
        x = layers.BatchNormalization(synchronized=synchronized, name=f"norm_{number}")(x)
        x = layers.ReLU(name=f"relu_{number}")(x)
    # Batch norm gives features of size 1, and noise is some thirty times smaller.
    small = keras.initializers.VarianceScaling(1e-3)
    x = layers.Conv2D(inputs.shape[-1], 1, kernel_initializer=small, dtype="float32", name="noise")(
        x
    )
    return load_weights(keras.Model(inputs, x, name="noise_extractor"), "noise_extractor", weights)
