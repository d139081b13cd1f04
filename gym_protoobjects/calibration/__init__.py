"""Choosing options from a sample of frames or objects. Nothing here knows any game."""
