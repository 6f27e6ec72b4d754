# Report: https://github.com/nschloe/tuna/pull/179
# A server with one thread waits for a second request on a kept connection. The browser's other
# connections are never accepted.
# Names: $PORT
# Names: (?i)accept|backlog|queue|pending
import http.server
import os
import signal
import socket

ADDRESS = "127.0.0.1", int(os.environ["PORT"])


class Page(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"


def browse() -> None:
    connections = [socket.create_connection(ADDRESS) for _ in range(5)]
    for connection in connections:
        connection.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
    connections[0].recv(4096)
    print("ready", os.getppid(), flush=True)
    while connections[1].recv(4096):
        pass
    signal.pause()


server = http.server.HTTPServer(ADDRESS, Page)
if os.fork() == 0:
    server.socket.close()
    browse()
server.serve_forever()
