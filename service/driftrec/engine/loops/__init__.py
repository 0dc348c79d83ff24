"""The loops that join histories, a model and ranking. Each is compiled once for each model."""
