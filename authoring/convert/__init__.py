"""Write a benchmark folder from another benchmark's own files."""
