"""Turns the jobs directory and the config file into definitions, and saves new jobs there."""
