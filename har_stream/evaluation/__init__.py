"""Scores by held-out person."""
