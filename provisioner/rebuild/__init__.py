"""A broken environment -> what will replace it."""
