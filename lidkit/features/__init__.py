"""From samples to the frames that the models see."""
