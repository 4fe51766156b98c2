"""The one path from samples to predictions. It does no I/O."""
