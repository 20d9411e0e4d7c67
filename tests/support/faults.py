"""Ways for the server to mishandle one request, for `Api.on`."""

import socket

from runtype_evals.demo.server import send


def drop(request):
    request.connection.shutdown(socket.SHUT_RDWR)


def cut(request):
    send(request, 200, b'{"id": ', {"Content-Length": "1000"})
    drop(request)


def stall(request):
    request.server.closing.wait()


def drip(request):
    send(request, 200, b" ", {"Content-Length": "100000"})
    while not request.server.closing.wait(0.05):
        request.wfile.write(b" ")


def answer(status, body=b"", headers=None):
    return lambda request: send(request, status, body, headers)


back_in_ten_minutes = answer(503, b"", {"Retry-After": "600"})
