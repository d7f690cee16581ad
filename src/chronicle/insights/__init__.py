"""What is drawn from conversations by rule, with no model."""
