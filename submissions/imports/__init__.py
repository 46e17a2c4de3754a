"""Store results that were graded elsewhere."""
