"""A run's tables and figures, and their HTML and Markdown. Only `drawing` and its users import matplotlib."""
