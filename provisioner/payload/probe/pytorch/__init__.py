"""PyTorch's stages, for every release from 1.0 on."""
