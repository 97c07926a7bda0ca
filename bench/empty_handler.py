"""The rival in reviews a second: a FastAPI handler that only takes the body, behind the webhook's own listeners."""

import sys
from pathlib import Path

from fastapi import FastAPI, Request, Response

from webhook.server.app import status_app
from webhook.server.listeners import Listeners
from webhook.server.tls import ServingCertificate

app = FastAPI(openapi_url=None)


@app.post("/mutate")
async def mutate(request: Request) -> Response:
    await request.body()
    return Response(b"{}", media_type="application/json")


if __name__ == "__main__":
    port, status_port, cert_file, key_file = sys.argv[1:]
    certificate = ServingCertificate()
    certificate.use_pair(Path(cert_file).read_bytes(), Path(key_file).read_bytes())
    listeners = Listeners("127.0.0.1", int(port), int(status_port))
    listeners.run(app, status_app(lambda: None), certificate.listening_context, drain_seconds=0, polls=[])
