"""What a job and this host need before alerts can be sent."""

import functools
import importlib.util
import shutil
from collections.abc import Iterator

from jobctl.model.job import Job


def find_sendmail(path: str) -> str | None:
    """It usually lies in a directory that only root has on PATH."""
    return shutil.which("sendmail", path=f"{path}:/usr/sbin:/usr/lib")


def lack(key: str, path: str) -> str | None:
    """What to install for a job's `notify` or `mail_to` to work, if anything."""
    if key == "notify" and not importlib.util.find_spec("apprise"):
        return "notify needs Apprise: install jobctl[notify]"
    if key == "mail_to" and not find_sendmail(path):
        return "mail_to needs a sendmail program: install a mail server, or msmtp-mta"
    return None


@functools.cache
def _is_accepted(url: str) -> bool:
    import apprise

    return apprise.Apprise.instantiate(url) is not None


def warnings(job: Job, path: str) -> Iterator[str]:
    """Nothing is sent, and no URL is quoted: it may hold a token."""
    if job.mail_to and (missing := lack("mail_to", path)):
        yield missing
    if job.notify and (missing := lack("notify", path)):
        yield missing
    else:
        for number, url in enumerate(job.notify or (), 1):
            if not _is_accepted(url):
                advice = "; an address goes in mail_to" * ("@" in url and "://" not in url)
                yield f"Apprise does not accept URL {number} of notify{advice}"
    if job.expect_success_every and not (job.notify or job.mail_to):
        yield "expect_success_every alerts nobody without notify or mail_to"
