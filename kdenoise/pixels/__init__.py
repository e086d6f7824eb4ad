"""Arrays of pixels: their axes, their range and their quality. Nothing here needs Keras."""
