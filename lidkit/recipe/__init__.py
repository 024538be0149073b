"""The work folder, the plan of a run, and the bodies of its steps."""
