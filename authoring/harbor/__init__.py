"""Run a benchmark on a cluster through Harbor: tasks go out, and apps come back to be graded."""
