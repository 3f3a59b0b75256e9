"""What the review app asks of a store. Its web server is in `reid_flows`."""
