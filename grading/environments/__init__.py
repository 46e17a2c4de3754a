"""What a task's tests run in: built once, and shared unchanged between tasks."""
