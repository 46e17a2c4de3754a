"""Tools that make benchmarks and runs. Nothing here needs the site."""
