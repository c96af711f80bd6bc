"""The file in which a long-lived worker marks each start and result, for runner and recovery."""

import struct

# How many runs of the batch have begun, when the last did, and where the results end.
HEADER = struct.Struct("qdq")
SIZE = 1 << 18
LINE = "%d %.6f %.6f %s\n"  # place in the batch, start, end, result
