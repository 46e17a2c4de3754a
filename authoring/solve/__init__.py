"""Run a harness on each task of a benchmark, in a sandbox, and keep the result as a run."""
