"""From raw columns to a decision: encoding, tuning, verdicts and checks."""
