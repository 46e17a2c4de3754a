"""Find the rows, columns and values of a table, in CSV, xlsx or JSON."""
