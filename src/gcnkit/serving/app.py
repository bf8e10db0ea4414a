"""The routes, and the guards in front of them."""

import asyncio
import math
import secrets
from collections.abc import Callable
from concurrent.futures import Executor
from importlib.metadata import version
from typing import Any

import pandas as pd
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from gcnkit.errors import InputError, quote, recording_warnings
from gcnkit.serving.answering import Answerer, TooLarge
from gcnkit.serving.messages import MOST_BYTES, MOST_WAITING, Answer, Health, Question, Refusal
from gcnkit.serving.watching import WatchedModel

BODY_SECONDS = 30
_REFUSALS = {
    401: "The token is missing or wrong.",
    403: "Without a token, only requests to a loopback name are answered.",
    408: "The body came too slowly.",
    413: "The request is past a limit of size.",
    422: "The request can't be answered.",
    429: "Too many requests are waiting.",
}


def make_app(
    model: WatchedModel, worker: Executor, token: str | None, is_loopback: Callable[[str], bool]
) -> FastAPI:
    """All questions go to the one ``worker``, in turn, so none can disturb another."""
    # With its own copy of Swagger UI, so that /docs loads no script from another site.
    app = FastAPIOffline(title="gcnkit", version=version("gcnkit"), redoc_url=None)
    waiting = 0

    @app.get("/health")
    async def health() -> Health:
        mark, answerer = model.current
        state = answerer.state
        return Health(status="ok", task=state.metrics["task"], unit=state.dataset.unit, model=mark)

    @app.post("/predict", response_model=Answer, **_describe_predict(token is not None))
    async def predict(request: Request) -> Response:
        """Score new nodes, stored ids or pairs, as `gcnkit predict` does."""
        nonlocal waiting
        if refusal := _check_caller(request, token, is_loopback):
            return refusal
        if waiting >= MOST_WAITING:
            return _refuse(429, f"{MOST_WAITING} requests are waiting.", {"Retry-After": "1"})
        waiting += 1
        try:
            body = await asyncio.wait_for(_read_body(request), BODY_SECONDS)
            return await asyncio.wrap_future(worker.submit(_answer, model.current[1], body))
        except TimeoutError:
            return _refuse(408, f"The body didn't come within {BODY_SECONDS} seconds.")
        except InputError as error:
            return _refuse(413 if isinstance(error, TooLarge) else 422, str(error))
        finally:
            waiting -= 1

    if token is not None:
        bearer = {"token": {"type": "http", "scheme": "bearer"}}
        app.openapi()["components"]["securitySchemes"] = bearer
    return app


def _describe_predict(has_token: bool) -> dict[str, Any]:
    """The body is read by hand, so that its size is checked first and it is parsed in turn."""
    content = {"application/json": {"schema": Question.model_json_schema()}}
    extra: dict[str, Any] = {"requestBody": {"required": True, "content": content}}
    if has_token:
        extra["security"] = [{"token": []}]
    responses = {code: {"model": Refusal, "description": text} for code, text in _REFUSALS.items()}
    return {"openapi_extra": extra, "responses": responses}


def _check_caller(
    request: Request, token: str | None, is_loopback: Callable[[str], bool]
) -> Response | None:
    if token is None:  # A web page could otherwise point a name of its own at this machine.
        host = request.headers.get("host", "localhost")
        name = host.rpartition("]")[0][1:] or host.partition(":")[0]
        return None if is_loopback(name) else _refuse(403, _REFUSALS[403])
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), token.encode()):
        return None
    return _refuse(
        401, "Send the header Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"}
    )


async def _read_body(request: Request) -> bytes:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MOST_BYTES:
                raise TooLarge(f"The body is over {MOST_BYTES // 2**20} MiB.\nSend fewer rows.")
    except ClientDisconnect:
        raise InputError("The body was cut short.") from None
    return bytes(body)


def _answer(answerer: Answerer, body: bytes) -> Response:
    try:
        question = Question.model_validate_json(body)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = quote(".".join(map(str, first["loc"][:3])) or "the body")
        cause = (
            first["msg"]
            if len(first["loc"]) < 4
            else "A cell is a number, text, a flag, null or a list"
        )
        raise (TooLarge if first["type"] == "too_long" else InputError)(
            f"{place}: {cause}."
        ) from None
    with recording_warnings(are_shown=False) as warnings:
        table = answerer.answer(question)
    return JSONResponse({"predictions": _list_records(table), "warnings": warnings})


def _list_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    names = list(table.columns)
    return [
        dict(zip(names, map(_to_json, row), strict=True)) for row in table.to_numpy(object).tolist()
    ]


def _to_json(cell: Any) -> Any:
    if isinstance(cell, float):
        return cell if math.isfinite(cell) else None
    if isinstance(cell, pd.Timestamp):
        return cell.isoformat()
    return None if pd.isna(cell) else cell


def _refuse(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)
