"""An environment's files and this machine -> findings."""
