"""The setup wizard. It makes a plan, from questions, flags or piped answers, and changes nothing until it applies it."""
