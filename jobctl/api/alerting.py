"""What this host needs before it can send alerts."""

import importlib.util
import shutil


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
