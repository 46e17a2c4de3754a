"""Maintainers' pages for benchmarks, names and verdicts."""
