"""API tokens and rate limits."""
