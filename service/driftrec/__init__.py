"""A streaming recommender that learns from each event at once."""

__version__ = "0.1.0"
