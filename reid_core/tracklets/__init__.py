"""The table that every input becomes, and its times."""
