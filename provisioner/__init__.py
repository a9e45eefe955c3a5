"""The code behind the envforge command."""

__version__ = "0.1.0"
