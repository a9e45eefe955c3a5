"""Plan -> Lock."""
