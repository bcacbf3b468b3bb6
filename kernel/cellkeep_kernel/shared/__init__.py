"""What both the front and the worker use. Neither imports anything else of the other."""
