"""The cache of packages that environments are linked from."""
