"""Image denoising: trained models, and the networks and training methods behind them.

Each name is imported when it is first used, so that `import kdenoise` does not start Keras.
"""

import os

import lazy_loader

# TensorFlow reads this once, when it starts. It silences most of its messages.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

__version__ = "0.7.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
