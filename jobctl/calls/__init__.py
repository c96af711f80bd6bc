"""Calling jobs and waiting for them, from an application or from another job.

This runs in jobs' own interpreters too: Python 3.11 or later, and the standard library only.
"""
