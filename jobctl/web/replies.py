"""JSON replies, and the status that each kind of error gets."""

import json
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from jobctl import limits
from jobctl.errors import InvalidInput, JobctlError, NotFound, StoreError
from jobctl.model.values import format_size, redact

_STATUSES = {NotFound: 404, InvalidInput: 422, StoreError: 503, JobctlError: 409, OSError: 503}


class Json(JSONResponse):
    """In ASCII, since a job's result may hold a lone surrogate, which UTF-8 cannot."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":")).encode()


def refusal(request: Request, error: HTTPException) -> Json:
    detail = error.detail
    if error.status_code == 413:
        detail = f"the request body is larger than the limit of {format_size(limits.REQUEST_BODY)}"
    elif isinstance(error.__cause__, RecursionError):
        detail = f"the request body is nested deeper than the limit of {limits.NESTING}"
    elif isinstance(error.__cause__, ValueError):
        detail = f"the body is not valid JSON: {str(error.__cause__).partition(';')[0]}"
    return Json({"detail": detail}, error.status_code, error.headers)


def _failure(request: Request, error: Exception) -> Json:
    status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
    return Json({"detail": redact(str(error))}, status)


def _malformed(request: Request, error: RequestValidationError) -> Json:
    def in_words(fault: dict[str, Any]) -> str:
        if fault["type"] == "json_invalid":
            return f"the body is not valid JSON: {fault['ctx']['error']}"
        if isinstance(fault.get("input"), bytes):
            return "the body must be JSON, sent with Content-Type: application/json"
        place = ".".join(map(str, fault["loc"][1:] or fault["loc"]))
        return f"{place[:100]}: {fault['msg'].removeprefix('Value error, ')}"

    return Json({"detail": "; ".join(map(in_words, error.errors()[:5]))}, 422)


def handle_errors(app: FastAPI) -> None:
    app.exception_handler(HTTPException)(refusal)
    app.exception_handler(RequestValidationError)(_malformed)
    for kind in JobctlError, OSError:
        app.exception_handler(kind)(_failure)
