"""What lists have earned, and how experiments stand. All of it is worked out from the facts."""
