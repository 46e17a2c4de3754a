"""Celery moves the work; the database records it. docs/architecture.md tells how."""
