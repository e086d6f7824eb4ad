"""The kinds of metadata that several formats hold."""
