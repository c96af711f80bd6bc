"""web."""

from typing import Annotated

from jobctl.cli.options import option
from jobctl.store.places import Places


def web(
    places: Places,
    listen: Annotated[
        str | None, option(metavar="HOST:PORT", text="Where to listen. Default: 127.0.0.1:7420.")
    ] = None,
    public_url: Annotated[
        str | None,
        option(
            metavar="URL",
            text="The address that browsers use, with any path prefix. "
            "Variable: JOBCTL_WEB_PUBLIC_URL.",
        ),
    ] = None,
    tls_cert: Annotated[
        str | None,
        option(metavar="FILE", text="Serve HTTPS with this chain. Variable: JOBCTL_WEB_TLS_CERT."),
    ] = None,
    tls_key: Annotated[
        str | None, option(metavar="FILE", text="Its private key. Variable: JOBCTL_WEB_TLS_KEY.")
    ] = None,
    print_token: Annotated[
        bool, option("--print-token", text="Print the token that logs in, and exit.")
    ] = False,
) -> None:
    """Serve the dashboard, the REST API and Prometheus metrics.

    Access needs a token: JOBCTL_WEB_TOKEN, or else one that is generated into the state directory.
    JOBCTL_WEB_READ_TOKEN is a second token, which can only look.
    """
    from jobctl.web import launching, tokens

    if print_token:
        print(tokens.load(places).full)
    else:
        launching.serve(places, listen, public_url, tls_cert, tls_key)
