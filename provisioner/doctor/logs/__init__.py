"""A program's output -> findings."""
