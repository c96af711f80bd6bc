"""The operating system: files, processes, accounts, the event loop and the log."""
