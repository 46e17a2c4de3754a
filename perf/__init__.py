"""Measurements of speed, one command each. docs/performance.md gives their results."""
