"""How a row's logits give its labels their probabilities: one likelihood a file."""
