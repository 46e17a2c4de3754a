"""The tools with which a model examines an app."""
