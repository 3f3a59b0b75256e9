"""What a person's corrections do to the identities: at once, and in every later run."""
