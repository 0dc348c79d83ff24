"""What has been stored: events, users, the catalogue and what was erased. It knows no model."""
