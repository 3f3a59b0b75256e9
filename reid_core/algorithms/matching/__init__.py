"""Deciding which tracklets show one person: clusters, assignments, votes and identities."""
