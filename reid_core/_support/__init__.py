"""What every layer uses: errors, files, limits, fingerprints and executors."""
