"""The two papers' studies. Nothing in them learns from a test label."""
