"""To-dos, decisions, topics and reports, extracted from conversations by rules and without a model."""
