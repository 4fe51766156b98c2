"""Streaming activity recognition for wearables."""
