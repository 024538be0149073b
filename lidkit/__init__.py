"""Spoken language recognition with i-vectors."""

__version__ = "1.0.0"
