"""The notebook widgets: traits, patches and commands. They know no HTTP."""
