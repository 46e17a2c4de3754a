"""What is known: benchmarks, runs, scores and rankings, with their pages and read API."""
