"""Models that are fitted to all events so far, and so can be replayed but not served."""
