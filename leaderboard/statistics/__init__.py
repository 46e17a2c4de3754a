"""Statistics over tasks. Pure functions: nothing here touches the database."""
