"""Aider's polyglot benchmark, as Harbor tasks. Each language has a folder of its own files."""
