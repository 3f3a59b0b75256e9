"""What users have, from feature tables to videos, turned into the tracklet table."""
