"""A task's submitted and starting apps, as the grader first sees them."""
