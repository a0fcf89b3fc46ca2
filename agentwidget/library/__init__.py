"""The conversations that the widget keeps in the user's data folder."""
