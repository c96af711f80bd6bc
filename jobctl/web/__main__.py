"""The web process that `jobctl daemon --web` keeps running."""

from jobctl.api.companion import Companion
from jobctl.errors import JobctlError
from jobctl.store import programs
from jobctl.web.launching import serve


def main() -> None:
    places, _ = programs.given()
    companion = Companion()
    while not companion.retired.is_set():
        try:
            serve(places, companion=companion)
            return
        except JobctlError as error:  # such as a port that the last daemon's process still holds
            companion.report(f"the dashboard is not served: {error}")
            companion.retired.wait(1)


main()
