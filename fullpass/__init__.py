"""Settings, URLs, the Celery app and the command line: what wires Fullpass together."""
