"""Results for people: bouts of activity, and self-contained HTML pages."""
