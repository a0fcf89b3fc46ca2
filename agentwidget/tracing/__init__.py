"""Traces: their stores, finding a run's trace, feedback and the waterfall."""
