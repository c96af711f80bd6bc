"""The long-running process: turns slots into runs, and keeps a runner alive."""
