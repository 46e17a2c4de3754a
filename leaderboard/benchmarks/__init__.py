"""Load benchmarks into the site, and hand their tasks out."""
