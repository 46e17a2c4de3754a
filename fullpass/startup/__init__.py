"""Prepare a site's data, and start its processes."""
