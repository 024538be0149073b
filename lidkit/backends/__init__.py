"""From one vector a segment to one score a language.

`layers` and `encoding` apply trained back ends with NumPy alone. The other modules fit them, with scikit-learn.
"""
