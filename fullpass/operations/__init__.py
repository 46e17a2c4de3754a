"""Running a site: logs, metrics, backups, clean-up and deleting accounts."""
