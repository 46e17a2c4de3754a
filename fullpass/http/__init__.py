"""Rules and replies that hold for every request."""
