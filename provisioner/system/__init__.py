"""This machine's files, processes and platform. Nothing here knows TensorFlow."""
