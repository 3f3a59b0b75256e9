"""Learning how alike two tracklets are."""
