"""Turn a submitted app into a folder of files that a browser can be given."""
