"""The command-line client that the site serves, built from the code that the site runs."""
