"""Signing in, and deleting an account."""
