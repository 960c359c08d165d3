"""Reading the tables that people keep: counts, and a logger's readings."""
