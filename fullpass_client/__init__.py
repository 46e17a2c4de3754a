"""The commands that need no site on this machine. They run on Linux, macOS and Windows."""
