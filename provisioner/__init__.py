"""The code behind the envforge command."""

__version__ = "0.3.0"
