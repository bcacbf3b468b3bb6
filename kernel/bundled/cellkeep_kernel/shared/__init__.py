"""What both the front and the worker use. Neither of those imports the other."""
