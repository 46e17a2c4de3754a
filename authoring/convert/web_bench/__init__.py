"""Convert a checkout of Web-Bench."""
