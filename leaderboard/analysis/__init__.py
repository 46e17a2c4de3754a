"""Views across the rows of a board: comparisons, grids and breakdowns."""
