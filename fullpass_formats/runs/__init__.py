"""A run, as a folder: what it hands in and what it says of itself."""
