"""One request to `cellkeep serve`, and the bytes of its response."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import Any

import httpx

from .._errors import BusyError, InvalidError, UnavailableError
from .files import Upload

PROTOCOL = 1
FRAMES_TYPE = "application/vnd.cellkeep.frames"
TOKEN_VARIABLE = "CELLKEEP_TOKEN"
# The server is never silent for more than 5 s.
SILENCE_SECONDS = 20.0
CONNECT_SECONDS = 10.0
LONGEST_REFUSAL = 2000
ERRORS_BY_CODE = {400: InvalidError, 413: InvalidError, 429: BusyError}


class Dropped(Exception):
    """A request that may work if it is made again."""

    def __init__(self, reason: str, may_have_arrived: bool = True) -> None:
        super().__init__(reason)
        self.may_have_arrived = may_have_arrived


@cache
def http_client(pid: int, url: str) -> httpx.Client:
    """Executors share it, since it takes a while to load the certificates."""
    return httpx.Client(
        timeout=httpx.Timeout(SILENCE_SECONDS, connect=CONNECT_SECONDS),
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
        # A proxy is for other machines, and must not be shown the token for this one.
        mounts=dict.fromkeys(f"all://{host}" for host in ("localhost", "127.0.0.1", "[::1]")),
    )


def checked_url(url: str) -> str:
    """The server announces its address with /mcp at the end."""
    try:
        parts = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise InvalidError(f"url is not an address: {error}") from None
    if parts.userinfo or parts.query or parts.fragment:
        raise InvalidError("url takes no user, password or query; give the token as token=")
    if parts.scheme not in ("http", "https") or not parts.host:
        raise InvalidError(f"url is such as 'http://127.0.0.1:8765', not {url!r}")
    return url.rstrip("/").removesuffix("/mcp")


def checked_token(given: str | None) -> str:
    token = (os.environ.get(TOKEN_VARIABLE, "") if given is None else given).strip()
    if not token:
        raise InvalidError(f"a server needs token=, or else the variable {TOKEN_VARIABLE}")
    if not token.isprintable():
        raise InvalidError("the token holds a character that cannot be printed")
    return token


def encode(fields: Mapping[str, Any]) -> bytes:
    given = {name: value for name, value in fields.items() if value is not None}
    try:
        return json.dumps({"protocol": PROTOCOL, **given}, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise InvalidError("text for a server must be UTF-8, with no lone surrogate") from None


@dataclass(frozen=True)
class Server:
    url: str
    token: str = field(repr=False)

    def post(
        self,
        fields: Mapping[str, Any],
        upload: Upload | None = None,
        on_link: Callable[[str | None], None] | None = None,
    ) -> Generator[bytes, None, None]:
        """`on_link` hears, before the first byte, under which link the operation has begun."""
        request = encode(fields)
        content: bytes | Iterator[bytes] = request
        headers = {b"Authorization": f"Bearer {self.token}".encode()}
        if upload:
            content = chain(upload.read(), [request])
            headers[b"Cellkeep-Data-Size"] = b"%d" % upload.size
            headers[b"Content-Length"] = b"%d" % (upload.size + len(request))
        client = http_client(os.getpid(), self.url)
        try:
            with client.stream(
                "POST", f"{self.url}/executors", content=content, headers=headers
            ) as response:
                if response.headers.get("Content-Type") != FRAMES_TYPE:
                    raise self.refusal_in(response)
                if on_link:
                    on_link(response.headers.get("Cellkeep-Link"))
                yield from response.iter_bytes()
        except httpx.RequestError as error:
            is_unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            raise Dropped(str(error) or type(error).__name__, not is_unsent) from None

    def refusal_in(self, response: httpx.Response) -> Exception:
        code = response.status_code
        is_plain = response.headers.get("Content-Type", "").startswith("text/plain")
        text = next(response.iter_text(LONGEST_REFUSAL), "").strip() if is_plain else ""
        reason = f"{text or response.reason_phrase} (HTTP {code})"
        # A proxy may say this of a request that it has passed on.
        if code == 408 or (code >= 500 and code != 507):
            return Dropped(reason)
        if code < 400 or code in (404, 405):
            return UnavailableError(
                f"{self.url} is no cellkeep server, or one too old for this package: {reason}"
            )
        return ERRORS_BY_CODE.get(code, UnavailableError)(f"{self.url} refused: {reason}")
