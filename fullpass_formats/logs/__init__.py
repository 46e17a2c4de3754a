"""Read the logs of coding harnesses as one stream of events."""
