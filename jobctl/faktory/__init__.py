"""The Faktory work protocol: a server, a worker and a client."""

from jobctl.faktory.client import Denied, FaktoryClient, Refused, Unavailable, new_job

__all__ = ["Denied", "FaktoryClient", "Refused", "Unavailable", "new_job"]
