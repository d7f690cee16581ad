"""The setup wizard. It makes a plan from questions, flags or piped answers, and only then changes anything."""
