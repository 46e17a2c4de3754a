"""The groups of settings within `GradingOptions`, each with its variables."""
