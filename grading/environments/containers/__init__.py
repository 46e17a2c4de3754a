"""Environments in containers, under Docker or Podman, on this machine or another."""
