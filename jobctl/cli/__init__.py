"""The `jobctl` command."""
