"""Logging a browser in and out."""

from fastapi import APIRouter, Request, Response

from jobctl.web.access import SESSION_SECONDS
from jobctl.web.guard import client_of, cookie_name
from jobctl.web.inputs import Login
from jobctl.web.replies import Json

# Anyone may post here, so the body is kept small.
router = APIRouter(prefix="/session", include_in_schema=False, max_body_size=4096)


def _with_cookie(request: Request, reply: Response, value: str, seconds: int) -> Response:
    # With no path, the cookie belongs to the directory that the browser sees, under any prefix.
    reply.set_cookie(
        cookie_name(request),
        value,
        max_age=seconds,
        path=None,
        secure=request.app.state.address.is_encrypted,
        httponly=True,
        samesite="strict",
    )
    return reply


@router.post("")
async def log_in(request: Request, login: Login) -> Response:
    cookie, session = request.app.state.access.log_in(login.token.strip(), client_of(request))
    reply = Json({"role": session.role, "key": session.key})
    return _with_cookie(request, reply, cookie, SESSION_SECONDS)


@router.get("")
async def who(request: Request) -> Json:
    return Json({"role": request.state.visitor.role})


@router.delete("")
async def log_out(request: Request) -> Response:
    request.app.state.access.log_out(request.cookies.get(cookie_name(request), ""))
    return _with_cookie(request, Response(status_code=204), "", 0)
