"""Text and JSON for agents and people: budgets, paging and folding."""
