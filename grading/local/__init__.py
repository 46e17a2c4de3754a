"""Grade runs and check benchmarks on this machine, with no site."""
