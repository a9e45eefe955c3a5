"""Runs rattler and uv."""
