"""Poolings, which turn the frames of a segment into one vector."""
