"""Accept a run's archive, and validate it."""
