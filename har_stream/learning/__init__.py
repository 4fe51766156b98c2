"""Classifiers for any table of numbers. Nothing here knows about sensors."""
