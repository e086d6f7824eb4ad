"""The single and dual autoencoders of Solovyeva and Abdullah, doi:10.3390/jimaging8090250."""

import keras
from keras import layers

from kdenoise.architectures.custom_layers import Crop, Shape, Tensor
from kdenoise.architectures.empty_batches import guard_empty_batches
from kdenoise.architectures.frame import frame, image_input
from kdenoise.zoo.weights import Weights, load_weights

# The first encoder never reads its last three rows and columns, so padding must cover them.
_MARGIN = 4

# Section 4 of the paper. Rows are (filters, kernel, stride); None is the image's channels.
LAYERS: dict[str, dict[str, list[tuple[int | None, int, int]]]] = {
    "first": {
        "encoder": [(50, 3, 1), (25, 3, 2), (25, 3, 2)],  # sides 98, 48, 23
        "decoder": [(25, 3, 2), (25, 3, 2), (None, 6, 1)],  # 47, 95, 100
    },
    "second": {
        "encoder": [(25, 3, 1), (25, 3, 1), (50, 3, 2)],  # 98, 96, 47
        "decoder": [(50, 3, 2), (25, 3, 1), (None, 4, 1)],  # 95, 97, 100
    },
}


def _layer(
    x: Tensor, kind: type, row: tuple[int, int, int], factorized: bool, relu: bool, name: str
) -> Tensor:
    filters, size, stride = row
    kernel, strides = (size, size), (stride, stride)
    if factorized:  # equations 9-10 and 13-14: f×1, then 1×f
        x = kind(filters, (size, 1), strides=(stride, 1), use_bias=False, name=f"{name}_rows")(x)
        kernel, strides = (1, size), (1, stride)
    activation = "relu" if relu else None
    return kind(filters, kernel, strides=strides, activation=activation, name=name)(x)


def _start_near_identity(model: keras.Model) -> None:
    """A random depthwise kernel blurs away what the pointwise one has yet to learn from."""
    for layer in model.layers:
        if isinstance(layer, layers.SeparableConv2D):
            centre = keras.ops.pad(keras.ops.ones((1, 1, 1, 1)), ((1, 1), (1, 1), (0, 0), (0, 0)))
            layer.depthwise_kernel.assign(0.5 * layer.depthwise_kernel + centre)


def _build(
    name: str, input_shape: Shape, weights: Weights, factorized: bool = False
) -> keras.Model:
    depthwise = "sep" in name and not factorized
    kinds = {
        "encoder": layers.SeparableConv2D if depthwise else layers.Conv2D,
        "decoder": layers.Conv2DTranspose,
    }
    inputs = image_input(input_shape)
    x, crop = frame(inputs, multiple=4, margin=_MARGIN)
    for part in ("first", "second") if "dual" in name else ("first",):
        if part == "second":
            x = layers.Activation("sigmoid", dtype="float32", name="first_output")(x)
        for half, rows in LAYERS[part].items():
            for number, (filters, size, stride) in enumerate(rows, 1):
                row = (filters or inputs.shape[-1], size, stride)
                x = _layer(
                    x, kinds[half], row, factorized, bool(filters), f"{part}_{half}_{number}"
                )
    # The sigmoid comes last, after the crop: only then does Keras take cross-entropy on logits.
    outputs = layers.Activation("sigmoid", dtype="float32", name="denoised")(crop(x))
    model = guard_empty_batches(keras.Model(inputs, outputs, name=name))
    _start_near_identity(model)
    return load_weights(model, name, weights)


def build_ae(input_shape: Shape = (100, 100, 1), *, weights: Weights = None) -> keras.Model:
    """The paper's single autoencoder. Arguments are those of `build_dual_sep_ae`.

    >>> build_ae().count_params()
    29626
    """
    return _build("ae", input_shape, weights)


def build_sep_ae(
    input_shape: Shape = (100, 100, 1), *, weights: Weights = None, factorized: bool = False
) -> keras.Model:
    """The single autoencoder with separable convolutions. See `build_dual_sep_ae`.

    >>> build_sep_ae().count_params()
    14910
    """
    return _build("sep_ae", input_shape, weights, factorized)


def build_dual_ae(input_shape: Shape = (100, 100, 1), *, weights: Weights = None) -> keras.Model:
    """The paper's dual autoencoder. Arguments are those of `build_dual_sep_ae`.

    >>> build_dual_ae().count_params()
    81052
    """
    return _build("dual_ae", input_shape, weights)


def build_dual_sep_ae(
    input_shape: Shape = (100, 100, 1), *, weights: Weights = None, factorized: bool = False
) -> keras.Model:
    """The paper's dual autoencoder with separable convolutions; floats 0 to 1 in and out.

    The first autoencoder's result is the layer `"first_output"`.

    Args:
        input_shape: (height, width, 1 or 3). Sides that are multiples of 4 give the paper's
            graph. Other sides, and None, are padded and cropped inside the model, and
            `"first_output"` then has the padded size, with the image at row and column 4.
        weights: None, a preset's tag such as "gaussian", or a file: `.keras`, `.weights.h5`,
            or `.h5` from TensorFlow 2.6.
        factorized: Use the f×1 then 1×f kernels of the paper's equations 9-10 and 13-14,
            in place of the depthwise encoders that its parameter counts imply.

    >>> build_dual_sep_ae().count_params()
    51595
    """
    return _build("dual_sep_ae", input_shape, weights, factorized)


def both_outputs(model: keras.Model) -> keras.Model:
    """For a dual autoencoder in its any-size form, a model that returns each half's image."""
    first = Crop(_MARGIN, name="first_crop")([model.get_layer("first_output").output, model.input])
    return keras.Model(model.input, [first, model.output])
