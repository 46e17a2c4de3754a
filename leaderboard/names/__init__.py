"""The names of models and harnesses, and their aliases."""
