"""Where the log and the snapshots are kept: in Redis, or embedded in a folder."""
