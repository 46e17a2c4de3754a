"""Find out what a model's server and a harness can do together, before any task is run."""
