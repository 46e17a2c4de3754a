"""How fast tasks and runs are graded."""
