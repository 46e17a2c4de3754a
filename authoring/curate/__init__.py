"""Turn conversations with coding agents into draft tasks."""
