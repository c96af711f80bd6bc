"""Puts the routes, the pages and the guard together."""

from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from jobctl import limits
from jobctl.web import outputs, replies
from jobctl.web.access import Access
from jobctl.web.address import Address
from jobctl.web.backend import Backend
from jobctl.web.guard import Guard
from jobctl.web.routes import jobs, monitoring, queues, runs, session, status, streams

_STATIC = Path(__file__).with_name("static")
_ERRORS: dict[int | str, dict[str, Any]] = {
    code: {"description": text, "content": {"application/json": {"schema": outputs.PROBLEM}}}
    for code, text in {
        "4XX": "Refused. `detail` says why.",
        "503": "The store cannot be used.",
    }.items()
}


def create(backend: Backend, address: Address, access: Access) -> ASGIApp:
    app = FastAPI(
        title="jobctl",
        version="1",
        openapi_url="/api/openapi.json",
        servers=[{"url": address.prefix or "/"}],
        docs_url=None,  # these two load scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,
        max_body_size=limits.REQUEST_BODY,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.backend, app.state.address, app.state.access = backend, address, access
    replies.handle_errors(app)

    # The dependency is for the OpenAPI document. It is the guard that checks.
    closed = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))], responses=_ERRORS)
    for module in jobs, runs, streams, queues, status:
        closed.include_router(module.router, prefix="/api")
    closed.include_router(monitoring.router)
    for router in closed, monitoring.open_router, session.router:
        app.include_router(router)

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    app.mount("/static", StaticFiles(directory=_STATIC))
    return Guard(app, address, access)
