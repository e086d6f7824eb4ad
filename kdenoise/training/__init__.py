"""The parts of a resumable run: recipes, checkpoints and validation."""
