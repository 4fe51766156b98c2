"""Bytes and text to timestamped samples in g and rad/s."""
