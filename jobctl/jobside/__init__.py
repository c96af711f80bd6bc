"""What runs inside a job's process: Python 3.11 or later, and the standard library only.

Each module that the template imports makes every fork slower, so imports here are few and late.
"""
