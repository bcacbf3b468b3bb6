"""Saves a session's variables and loads them again, in either kernel."""
