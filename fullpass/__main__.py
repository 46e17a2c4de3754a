"""`python -m fullpass`."""

from fullpass.cli import main

main()
