"""A stand-in GPU on which real TensorFlow places operations, for CUDA 10, 11 and 12.

Each kernel module is judged as a driver would load it. Launches do nothing, so nothing is computed
and no verification can pass on it. docs/evidence.md says what it proves.
"""
