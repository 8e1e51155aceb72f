"""What values a numeric target can take, and the scale on which a model sees it."""
