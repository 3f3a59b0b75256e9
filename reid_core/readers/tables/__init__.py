"""Feature tables. `source` gives their columns a meaning, and each format has a module."""
