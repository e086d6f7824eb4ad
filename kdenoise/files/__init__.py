"""Image files: reading and writing them, and finding them in folders."""
