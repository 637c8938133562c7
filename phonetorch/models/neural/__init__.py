"""Models that learn by gradient steps."""
