"""Rankings, and what is said about them."""
