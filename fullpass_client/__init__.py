"""Commands' side of a remote site's API. Needs no data folder or database."""
