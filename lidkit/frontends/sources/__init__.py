"""Sources, which turn audio into frames."""
