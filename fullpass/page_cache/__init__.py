"""Answer visitors from memory, in front of Django."""
