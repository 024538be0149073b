"""Steps, which skip what is current and resume what was cut short, and the runners of their jobs."""
