"""Grade stored runs again: with another grader, or on a benchmark's newer version."""
