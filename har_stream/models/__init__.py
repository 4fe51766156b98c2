"""Activity models: training, teaching and files."""
