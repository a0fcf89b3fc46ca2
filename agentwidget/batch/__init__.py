"""Many questions at once, and conversations as evaluation data."""
