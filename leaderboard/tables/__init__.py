"""The large tables: rankings, grids and task maps. Their markup is in templates/tables/."""
