"""`python -m fullpass_client`."""

from fullpass_client.cli import main

main()
