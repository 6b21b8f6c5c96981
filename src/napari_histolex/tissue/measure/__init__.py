"""Numbers from a prediction."""
