"""Names, sign-in and discovery, with the real SDK against the workspace stand-in."""
