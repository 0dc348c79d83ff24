"""Compiled building blocks. They see arrays and numbers, never text."""
