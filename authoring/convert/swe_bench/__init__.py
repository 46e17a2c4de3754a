"""Convert SWE-bench's instances."""
