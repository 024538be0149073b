"""The two papers' studies. `exemplars` and `windows` train, and never see a test label; the other modules score."""
