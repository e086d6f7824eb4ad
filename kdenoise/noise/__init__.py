"""Synthetic noise, and the scenes that go with it. Images here are float32 (height, width, 1 or 3).

`kinds` is what users call. `world` composes the other modules, each a stage in how an image comes
about, into what the default denoiser learns from.
"""
