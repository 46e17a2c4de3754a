"""The files that came with a request, in forms that a model can take."""
