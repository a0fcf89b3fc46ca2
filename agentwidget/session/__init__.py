"""`Session`, and the controller that it shares with the widget and the batch."""
