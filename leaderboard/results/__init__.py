"""Store grades and figures, and turn them into scores and board rows."""
