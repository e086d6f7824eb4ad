"""A module for each file format, as `files.catalog` describes, and what some of them share."""
