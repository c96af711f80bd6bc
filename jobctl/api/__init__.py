"""Every user action, written once. The CLI, the web server and Faktory are fronts on this."""
