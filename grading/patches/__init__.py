"""Turn a patch into the files that it changes."""
