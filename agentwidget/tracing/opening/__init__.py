"""Opens the conversation that a trace belongs to."""
