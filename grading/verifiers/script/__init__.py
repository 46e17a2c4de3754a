"""Grade a Harbor task: its script runs in a container, and writes a reward."""
