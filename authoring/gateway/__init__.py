"""An agent's only way to its model. It holds the key, keeps the budget, and counts the tokens."""
