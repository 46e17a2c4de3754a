"""What each command does. `fullpass_client.cli` imports one only to run it."""
