"""Jobs, schedules, runs and the rules between them. Pure: no I/O, and time is an argument."""
