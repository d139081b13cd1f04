"""Playing many episodes: seeds, workers and scores."""
