"""A benchmark and its tasks, as a folder."""
