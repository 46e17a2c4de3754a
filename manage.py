#!/usr/bin/env python
"""The `fullpass` command, for a checkout."""

from fullpass.cli import main

if __name__ == "__main__":
    main()
