"""Folders of runs: training them as one, and what their scores support."""
