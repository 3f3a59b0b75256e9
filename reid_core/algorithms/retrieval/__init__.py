"""Ranking a gallery for each query: distances, re-ranking, search and scores."""
