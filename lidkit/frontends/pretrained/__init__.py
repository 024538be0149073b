"""A pretrained speech encoder as a front end. Only `networks` imports torch, and only when audio is encoded."""
