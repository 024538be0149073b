"""The two papers' studies. `exemplars` and `windows` train, and never see a test label; the studies plan and score."""
