"""What is still open. Handoffs and the insight reports both ask `todos.find_todos`, so they never disagree."""
