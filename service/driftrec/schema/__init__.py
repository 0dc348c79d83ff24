"""What users send and get, each declared once for HTTP, files, Python and the log."""
