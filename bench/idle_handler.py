"""A rival that decides nothing: FastAPI handlers behind the webhook's own listeners."""

import sys
from pathlib import Path

import orjson
from fastapi import FastAPI, Request, Response

from webhook.server.app import status_app
from webhook.server.listeners import Listeners
from webhook.server.tls import ServingCertificate

app = FastAPI(openapi_url=None)


@app.post("/mutate")
async def empty(request: Request) -> Response:
    await request.body()
    return Response(b"{}", media_type="application/json")


@app.post("/replay")
async def replay(request: Request) -> Response:
    app.state.answer["response"]["uid"] = orjson.loads(await request.body())["request"]["uid"]
    return Response(orjson.dumps(app.state.answer), media_type="application/json")


if __name__ == "__main__":
    port, status_port, cert_file, key_file, answer = sys.argv[1:]
    app.state.answer = orjson.loads(answer)
    certificate = ServingCertificate()
    certificate.use_pair(Path(cert_file).read_bytes(), Path(key_file).read_bytes())
    listeners = Listeners()
    listeners.add_admission("127.0.0.1", int(port), app, certificate.listening_context, drain_seconds=0)
    listeners.add_status("127.0.0.1", int(status_port), status_app(lambda: None))
    listeners.run()
