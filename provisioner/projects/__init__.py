"""Packages from folders and git: from a line of text to an installed project."""
