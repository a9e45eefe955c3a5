"""One table of parsers and one law, for the property tests and for `python -m tools.fuzz`."""
