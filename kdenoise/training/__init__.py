"""Training: input pipelines, objectives, recipes, and the run that ties them together."""
