"""The seller's local page. The browser sends the files anew with each request, and the server keeps none of them."""

import io
import logging
import secrets
import socket
import threading
from pathlib import Path
from typing import IO

import flask
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, make_server

from hushrec.data.reading import Upload
from hushrec.errors import HushrecError
from hushrec.files import MEGABYTE
from hushrec.web.headers import SAFE_HEADERS
from hushrec.web.seller_page.jobs import run_job

MOST_UPLOAD_BYTES = 2048 * MEGABYTE
_HOST = "127.0.0.1"


class _InMemory(flask.Request):
    def _get_file_stream(self, *args: object, **kwargs: object) -> IO[bytes]:
        """Werkzeug would spool a large upload to disk."""
        return io.BytesIO()


def create_app(token: str) -> flask.Flask:
    """`token` is in every path, which keeps out other users of this computer as well as other sites."""
    app = flask.Flask(__name__, static_url_path=f"/{token}/static")
    app.request_class = _InMemory
    app.config.update(TRUSTED_HOSTS=[_HOST, "localhost"], MAX_CONTENT_LENGTH=MOST_UPLOAD_BYTES, MAX_FORM_PARTS=20_000)
    one_at_a_time = threading.Lock()

    @app.before_request
    def refuse_other_sites() -> None:
        request, own = flask.request, flask.request.host_url.rstrip("/")
        site = request.headers.get("Sec-Fetch-Site", "none")
        if request.headers.get("Origin", own) != own or site not in ("none", "same-origin"):
            flask.abort(403, "Another site may not use this page.")

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(SAFE_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> tuple[str, int, dict[str, str]]:
        reasons = {
            404: "Open the whole address that hushrec seller printed.",
            413: f"The files pass the limit of {MOST_UPLOAD_BYTES // MEGABYTE:,} MB or 20,000 pages. Use the command.",
        }
        return reasons.get(error.code or 0, str(error.description)), error.code or 500, {"Content-Type": "text/plain"}

    @app.get(f"/{token}/")
    def page() -> str:
        return flask.render_template("page.html")

    @app.get(f"/{token}/base.css")
    def style() -> flask.Response:
        return flask.send_file(Path(__file__).parents[1] / "static" / "base.css")

    @app.post(f"/{token}/<any(check, make):step>")
    def job(step: str) -> str:
        uploads = {
            field: [Upload(file.filename, file.read()) for file in files if file.filename]
            for field, files in flask.request.files.lists()
        }
        with one_at_a_time:
            outcome = run_job(flask.request.form, uploads, preview=step == "check")
        return flask.render_template("outcome.html", outcome=outcome)

    return app


def listen(port: int = 0) -> tuple[BaseWSGIServer, str]:
    """A server on loopback, and the address of its page."""
    token = secrets.token_urlsafe(16)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    try:
        with socket.create_server((_HOST, port)) as listener:
            server = make_server(_HOST, port, create_app(token), threaded=True, fd=listener.fileno())
    except OSError as error:
        raise HushrecError(f"Cannot listen on port {port}: {error.strerror}. Leave out --port.") from None
    return server, f"http://{_HOST}:{server.port}/{token}/"
