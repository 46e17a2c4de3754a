"""Fetch what apps load from well-known hosts, on their behalf, and keep it."""
