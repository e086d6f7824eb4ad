"""Running a model on planes of any size, with the planning of tiles and threads."""
