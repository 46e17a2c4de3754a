"""The cache, broker and storage that Django and Celery are configured with."""
