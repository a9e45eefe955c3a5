"""Lock -> environment."""
