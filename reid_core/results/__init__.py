"""Reading a store: search, scores, exports and the report."""
