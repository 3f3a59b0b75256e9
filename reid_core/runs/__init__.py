"""A run: from a store's latest version and some inputs to its next version."""
