"""From folders, files and arrays to batches of patches, in NumPy for every backend."""
