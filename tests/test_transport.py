"""What one request does when the API refuses, limits or misbehaves."""

import gzip
import json
import tracemalloc
from contextlib import closing

import pytest

from runtype_evals import errors
from runtype_evals.api.transport import Transport
from runtype_evals.configuration import load_settings
from runtype_evals.text import unquoted

pytestmark = [pytest.mark.smoke, pytest.mark.usefixtures("tables_only")]

TARGET = "/v1/auth/me"


@pytest.fixture
def transport(api):
    with closing(Transport(load_settings())) as transport:
        yield transport


@pytest.mark.parametrize(
    ("status", "body", "error", "words"),
    [
        (402, {"error": "Unpaid", "message": "Card expired"}, errors.ForbiddenError, "Card expired.*billing"),
        (402, {"message": "Card expired"}, errors.ForbiddenError, "Card expired.*billing"),
        (403, {"error": {"message": "Suspended"}}, errors.ForbiddenError, "Suspended"),
        (400, {"error": "Invalid", "message": "No such filter"}, errors.BadResponseError, "No such filter"),
        (400, b'{"error": "Invalid", "message": "Odd", "got": NaN}', errors.BadResponseError, "Invalid: Odd"),
        (200, b'{"score": NaN}', errors.BadResponseError, "a bare NaN"),
        (200, b'{"score": -Infinity}', errors.BadResponseError, "a bare -Infinity"),
    ],
)
def test_the_apis_own_refusal_is_quoted_once_and_no_proxy_is_blamed(
    api, transport, status, body, error, words
):
    api.reply(TARGET, status, body)

    with pytest.raises(error, match=words) as failure:
        transport.get(TARGET)

    assert "proxy" not in str(failure.value)
    assert len(api.requests) == 1


@pytest.mark.parametrize("status", [400, 401, 402, 403, 404, 500])
def test_the_apis_own_words_can_be_left_out_of_any_message(api, transport, status):
    api.reply(TARGET, status, {"error": "Invalid» Ann", "message": "«Ann» is no tenant"})

    with pytest.raises(errors.ApiError, match="Invalid> Ann: <Ann> is no tenant") as failure:
        transport.get(TARGET, attempts=1)

    message = unquoted(f"Runs may be missing. {failure.value}")
    assert message.startswith(f"Runs may be missing. GET {TARGET} answered {status} («…»).")
    assert "Ann" not in message


@pytest.mark.parametrize("encoding", ["identity", "gzip", "GZIP, gzip"])
def test_a_compressed_answer_is_read(api, transport, encoding):
    document = {"text": "é" * 10**6}
    body = json.dumps(document).encode()
    for _ in range(encoding.lower().count("gzip")):
        body = gzip.compress(body)
    api.reply(TARGET, 200, body, {"Content-Encoding": encoding})

    assert transport.get(TARGET) == document


def test_a_tiny_answer_that_unpacks_to_much_is_refused_at_the_limit(api, transport, monkeypatch):
    monkeypatch.setattr("runtype_evals.api.body.MAX_BYTES", 2**20)
    api.reply(TARGET, 200, gzip.compress(gzip.compress(b" " * 2**25)), {"Content-Encoding": "gzip, gzip"})

    tracemalloc.start()
    try:
        with pytest.raises(errors.BadResponseError, match="limit of 1 MiB"):
            transport.get(TARGET)
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("encoding", ["br", "gzip, gzip, gzip"])
def test_an_encoding_that_was_not_asked_for_is_named(api, transport, encoding):
    api.reply(TARGET, 200, b"x", {"Content-Encoding": encoding})

    with pytest.raises(errors.BadResponseError, match=f"`{encoding}`"):
        transport.get(TARGET)


def test_one_connection_serves_many_requests(api, transport):
    ports = set()

    def note_port(request):
        ports.add(request.client_address[1])
        api.respond_normally(request)

    api.on("", note_port)
    for _ in range(5):
        transport.get(TARGET)

    assert len(ports) == 1


def test_a_429_uses_up_no_attempt_and_a_failure_does(api, transport):
    api.reply(TARGET, 429, {}, times=3)
    assert transport.get(TARGET, attempts=1)["orgId"]

    api.reply(TARGET, 503, {}, times=1)
    with pytest.raises(errors.UnavailableError):
        transport.get(TARGET, attempts=1)
    assert transport.requests == len(api.requests) == 5


def test_the_request_that_got_the_429_differs_from_those_never_sent(api, transport):
    api.budget = 0

    with pytest.raises(errors.RateLimitedError, match="--max-wait"):
        transport.get(TARGET, attempts=1)
    with pytest.raises(errors.HaltedError) as unsent:
        transport.get(TARGET)

    assert (type(unsent.value), unsent.value.is_rate_limit) == (errors.HaltedError, True)
    assert len(api.requests) == 1


def test_a_request_that_failed_before_a_halt_reports_its_own_failure(api, transport):
    def fail_while_another_is_limited(request):
        transport.gate.stop(errors.HaltedError("Another request was limited.", is_rate_limit=True))
        request.send_error(503)

    api.on(TARGET, fail_while_another_is_limited)

    with pytest.raises(errors.UnavailableError, match="503"):
        transport.get(TARGET)
    assert len(api.requests) == 1
