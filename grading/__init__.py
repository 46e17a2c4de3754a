"""Grade a run against a benchmark. Nothing here needs the site."""
