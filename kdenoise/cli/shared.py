"""What the commands share: words for their help, and the way to speak to the user."""

import sys
from collections.abc import Callable

type Add = Callable[..., object]  # a parser's `add_argument`

MODEL = "a preset (see `kdenoise models`) or a model file"
NOISE = "such as gaussian:25, gaussian:0-50, speckle:0.1, phone, film, microscope:5 or mixed"


def say(message: object) -> None:
    print("kdenoise:", " ".join(str(message).split("\n")), file=sys.stderr)
