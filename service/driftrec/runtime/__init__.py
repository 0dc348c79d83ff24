"""The live process: it appends to the log, follows it, and takes snapshots."""
