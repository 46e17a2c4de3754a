"""Keep computed values until a benchmark's revision changes."""
