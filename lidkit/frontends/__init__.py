"""From audio to one vector a segment."""
