"""Training a controller by gradient: proximal policy optimisation."""
