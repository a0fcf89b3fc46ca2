"""Files: JSON Lines, the conversation format and its migration, and journals."""
