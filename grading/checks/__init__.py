"""Run a task's checks.py against an app."""
