"""Maintainers check verdicts blind and correct them; submitters dispute them."""
