"""Each run's MLflow trace: finding it, laying it out, and storing feedback on it."""
