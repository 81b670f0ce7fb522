"""A client for the HTTP API. Importing this loads only httpx and pydantic."""

import random
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import count
from typing import Any, Self, cast

import httpx
from pydantic import BaseModel
from pydantic_core import from_json, to_json

from nextpick import live_schema as live
from nextpick.errors import NextpickError, SettingError
from nextpick.model.manifest import Manifest
from nextpick.recommender import AnyId, Recommender
from nextpick.schema import (
    AnyRequest,
    BatchRequest,
    Request,
    RerankRequest,
    Response,
    SimilarRequest,
)
from nextpick.terms import Task

Fields = Mapping[str, Any]
Ids = Collection[AnyId]

_ENDPOINTS = {Request: "recommend", SimilarRequest: "similar", RerankRequest: "rerank"}
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_TEMPORARY_STATUSES = (429, 502, 503, 504)
_JSON = {"Content-Type": "application/json"}
_FIRST_PAUSE = 0.1
_MOST_DOUBLINGS = 6


class ServiceError(NextpickError):
    """The service refused a request, or, if ``status`` is ``None``, gave no answer."""

    def __init__(
        self,
        message: str,
        status: int | None = None,
        request_id: str | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.request_id = request_id
        self.retry_after = retry_after


class Client(Recommender):
    """Calls a running service. Safe to share between threads. For example::

        with Client("http://127.0.0.1:8000", key="...") as client:
            client.recommend("items", user_id="u0001", k=3)
            client.record([{"user_id": "u0001", "item_id": "i0002"}])

    Each write returns its position in the service's log.
    Bodies are checked before they are sent, and a bad one raises pydantic's ``ValidationError``.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        key: str | None = None,
        *,
        timeout: float = 10.0,
        retries: int = 2,
    ) -> None:
        """``timeout`` bounds each wait in seconds: to connect, to send, to read, and to retry."""
        if not url.lower().startswith(("http://", "https://")):
            raise SettingError("the service's address must begin with http:// or https://")
        key = (key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise SettingError("a key must be printable ASCII")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        # With a lower limit on idle connections, httpcore closes one that it has just given to
        # another thread.
        limits = httpx.Limits(max_connections=100, max_keepalive_connections=100)
        self._http = httpx.Client(base_url=url, headers=headers, timeout=timeout, limits=limits)
        self._timeout = timeout
        self._retries = retries

    def recommend_many(self, task: Task, requests: Iterable[Request | Fields]) -> list[Response]:
        """One batch: its lists come in order, and from one version."""
        body = BatchRequest.model_validate({"requests": requests})
        answer = self._read(f"/recommend/{task}/batch", body)
        return cast(list[Response], answer["responses"])

    def record(self, events: Iterable[live.NewEvent | Fields]) -> int:
        """Say what users did.

        record([{"user_id": "u0001", "item_id": "i0002", "type": "view"}])
        """
        body = live.Events.model_validate({"events": events})
        return self._write("/events", body)

    def hide(
        self, *, items: Ids | None = None, bundles: Ids | None = None, replace: bool = False
    ) -> int:
        """Keep ids out of every list. With ``replace``, they take the place of the last feed.

        hide(items=["i0042"])
        hide(items=sold_out, replace=True)
        """
        lists = {"items": items, "bundles": bundles}
        given = {task: ids for task, ids in lists.items() if ids is not None}
        body = live.Hiding.model_validate({**given, "replace": replace})
        # An empty list is the default, and yet a feed must name one.
        return self._write("/catalog/hide", body, even_if_default=given.keys())

    def unhide(self, *, items: Ids = (), bundles: Ids = ()) -> int:
        body = live.Unhiding.model_validate({"items": items, "bundles": bundles})
        return self._write("/catalog/unhide", body)

    def hidden(self) -> live.Hidden:
        return cast(live.Hidden, self._read("/catalog/hidden"))

    def add(
        self,
        *,
        items: Iterable[live.NewItem | Fields] = (),
        bundles: Iterable[live.NewBundle | Fields] = (),
    ) -> int:
        """Add or change entries, with no training.

        add(items=[{"id": "new-1", "title": "Pour-over kettle", "tags": ["coffee"]}])
        add(items=[{"id": "i0042", "price": 12.5, "available": True}])
        """
        body = live.Additions.model_validate({"items": items, "bundles": bundles})
        return self._write("/catalog/add", body)

    def remove(self, *, items: Ids = (), bundles: Ids = ()) -> int:
        """Take back all that ``add`` has said of these ids."""
        body = live.Removal.model_validate({"items": items, "bundles": bundles})
        return self._write("/catalog/remove", body)

    def lookup(self, user_id: AnyId) -> live.Held:
        body = live.User.model_validate({"user_id": user_id})
        return cast(live.Held, self._read("/users/lookup", body))

    def merge(self, visitor: AnyId, *, into: AnyId) -> int:
        """A visitor has logged in.

        merge("visitor-7f3a", into="u0001")
        """
        body = live.UserMerge.model_validate({"from": visitor, "into": into})
        return self._write("/users/merge", body)

    def forget(self, user_id: AnyId) -> int:
        body = live.User.model_validate({"user_id": user_id})
        return self._write("/users/forget", body)

    def report(self) -> live.Report:
        """What the lists earned, and how the latest experiment stands."""
        return cast(live.Report, self._read("/report"))

    def model(self) -> Manifest:
        return Manifest.model_validate(self._read("/model"))

    def metrics(self) -> str:
        """Prometheus's text format."""
        return self._send("/metrics").text

    def alive(self) -> bool:
        return self._probe("/healthz")

    def ready(self) -> bool:
        return self._probe("/readyz")

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _answer_one(self, task: Task, request: AnyRequest) -> Response:
        return cast(Response, self._read(f"/{_ENDPOINTS[type(request)]}/{task}", request))

    def _probe(self, path: str) -> bool:
        try:
            return self._http.get(path).is_success
        except httpx.RequestError:
            return False

    def _read(self, path: str, body: BaseModel | None = None) -> Any:
        return _parsed(self._send(path, _fields(body) if body else None))

    def _write(self, path: str, body: BaseModel, even_if_default: Iterable[str] = ()) -> int:
        fields = {name: getattr(body, name) for name in even_if_default} | _fields(body)
        reply = self._send(path, fields, is_write=True)
        return int(_parsed(reply)["position"])

    def _send(
        self, path: str, fields: Fields | None = None, is_write: bool = False
    ) -> httpx.Response:
        if fields is None:
            request = self._http.build_request("GET", path)
        else:
            request = self._http.build_request("POST", path, content=to_json(fields), headers=_JSON)
        for attempt in count():
            try:
                reply = self._http.send(request)
            except httpx.RequestError as cause:
                # A write that may have been stored is not repeated: it could undo a later one.
                may_repeat = not is_write or isinstance(cause, _NEVER_SENT)
                doubt = "" if may_repeat else "; the write may have been stored"
                error = ServiceError(f"no answer to {path}: {cause!r}{doubt}")
                error.__cause__ = cause
            else:
                if reply.is_success:
                    return reply
                error = _refusal(reply)
                if is_write:
                    may_repeat = _was_turned_away(reply, error)
                else:
                    may_repeat = reply.status_code in _TEMPORARY_STATUSES

            asked_wait = error.retry_after or 0.0
            if not may_repeat or attempt >= self._retries or asked_wait > self._timeout:
                break
            backoff = _FIRST_PAUSE * 2 ** min(attempt, _MOST_DOUBLINGS) * random.uniform(0.5, 1)
            time.sleep(min(asked_wait + backoff, self._timeout))
        raise error


def _fields(body: BaseModel) -> dict[str, Any]:
    """Only those that differ from their defaults, so that an older service knows them all."""
    return body.model_dump(mode="json", exclude_defaults=True, by_alias=True)


def _was_turned_away(reply: httpx.Response, error: ServiceError) -> bool:
    """Whether a write is known not to have been stored, and is invited to come again."""
    if reply.headers.get("X-Write-Outcome") == "unknown":
        return False
    return error.status in (429, 503) and error.retry_after is not None


def _parsed(reply: httpx.Response) -> Any:
    try:
        return from_json(reply.content)
    except ValueError:
        raise ServiceError("the answer is not JSON; check the address", reply.status_code) from None


def _refusal(reply: httpx.Response) -> ServiceError:
    # A proxy's own error page has no `detail`.
    message = f"{reply.status_code} {reply.reason_phrase}"
    with suppress(ValueError, LookupError, TypeError):
        detail = reply.json()["detail"]
        if not isinstance(detail, str):
            detail = "; ".join(f"{'.'.join(map(str, p['loc']))}: {p['msg']}" for p in detail)
        message = detail
    headers = reply.headers
    wait = _seconds(headers.get("Retry-After", ""))
    return ServiceError(message, reply.status_code, headers.get("X-Request-Id"), wait)


def _seconds(retry_after: str) -> float | None:
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return max(0.0, (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds())
    except (ValueError, TypeError):
        return None
