"""Measures, their intervals, and tables of results."""
