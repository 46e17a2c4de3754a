"""Run untrusted programs with no network, no secrets and limited resources."""
