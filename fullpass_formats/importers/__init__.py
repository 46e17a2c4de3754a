"""Read results that were graded elsewhere, whatever their format, into one shape."""
