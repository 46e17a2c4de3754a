"""What the tables of a board show. Their markup is in templates/tables/."""
