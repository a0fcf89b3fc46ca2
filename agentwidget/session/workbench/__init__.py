"""Tools that read a conversation: the inspector, comparison, rerun and replay."""
