"""The parts of a resumable run: recipes, devices, the budget, rounds, and its files."""
