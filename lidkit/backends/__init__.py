"""From one vector a segment to one score a language.

Classifiers are fitted with scikit-learn. What they leave is applied with NumPy alone, so `identify` starts quickly.
"""
