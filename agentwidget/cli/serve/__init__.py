"""`agentwidget serve`: the chat on a page of its own, on Voilà."""
