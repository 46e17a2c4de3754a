"""What the measurements stand on: generated sites and inputs, probes, and the report."""
