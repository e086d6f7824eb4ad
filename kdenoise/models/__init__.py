"""Keras models as wholes: opening them, and the forms in which they run and export."""
