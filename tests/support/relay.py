"""A loopback TCP relay that can fail for one client while the server behind it goes on working."""

import socket
import socketserver
import threading
from contextlib import suppress
from select import select


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, upstream_port):
        super().__init__(("127.0.0.1", 0), None)
        self.port = self.server_address[1]
        self._upstream = ("127.0.0.1", upstream_port)
        self._open = True
        self._clients = set()
        self._silenced = set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.cut()
        self.server_close()

    def cut(self):
        """Drop every connection, and new ones until `restore`."""
        self._open = False
        for client in self._clients.copy():
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def restore(self):
        self._open = True

    def silence(self):
        """Leave today's connections half open, as a load balancer that forgot them does."""
        self._silenced = self._clients.copy()

    def finish_request(self, client, _address):
        self._clients.add(client)
        with suppress(OSError), socket.create_connection(self._upstream) as server:
            other = {client: server, server: client}
            while self._open and client not in self._silenced:
                source = select(list(other), [], [])[0][0]
                data = source.recv(65536)
                if client not in self._silenced:
                    if not data:
                        break
                    other[source].sendall(data)
            while client in self._silenced and client.recv(65536):
                pass
        self._clients.discard(client)
