"""Each contender's jobs and client calls, behind the same few function names."""
