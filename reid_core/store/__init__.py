"""The Zarr store: write-once arrays, one manifest per version, and the writer's lock."""
