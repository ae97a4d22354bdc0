"""Results in words and tables: for the terminal and for HTML."""
