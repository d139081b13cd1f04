"""What every way of learning shares: settings, the run directory and the outer loop."""
