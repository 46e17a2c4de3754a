"""Runs that this site makes itself: it runs the agents, and then grades them."""
