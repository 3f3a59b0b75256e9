"""A store's results as tables and files for other tools."""
