"""Grade a task by its own tests."""
