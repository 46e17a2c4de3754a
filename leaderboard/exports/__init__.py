"""Figures that leave the site. Each carries completion, coverage and the harness together."""
