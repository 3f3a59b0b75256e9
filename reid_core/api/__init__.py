"""What users, the command line and the flow call."""
