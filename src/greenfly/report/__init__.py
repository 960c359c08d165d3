"""Pages, plots and tables for people to read. Jinja2 and matplotlib load only when something is drawn."""
