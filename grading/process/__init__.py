"""The child process in which a task is graded, and the cores that it may use."""
