"""The fold from records to state, and the lists that are read from it. There is no I/O here."""
