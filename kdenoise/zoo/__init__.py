"""The presets: the table that describes them, and their files. Nothing here imports Keras."""
