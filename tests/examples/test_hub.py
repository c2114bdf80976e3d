"""The examples' two clients of Hugging Face, against a hub and a file store on the loopback interface."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

CONFIG = {"layers": list(range(50))}
BODY = json.dumps(CONFIG).encode()
COMMIT = "c0ffee" + "0" * 34
CPP = [Path(os.environ["PLAIT_BIN"], "read_json")]
PYTHON = [
    sys.executable,
    "-B",
    "-c",
    """
import json, sys, time, hub
time.sleep = lambda seconds: print(f"trying again in {seconds:g} s", file=sys.stderr)
try:
    print(json.dumps(hub.read(sys.argv[1], "config.json", lambda path: json.loads(path.read_bytes()))))
except (OSError, ValueError) as error:
    sys.exit(str(error))
""",
]
either = pytest.mark.parametrize("client", [CPP, PYTHON], ids=["cpp", "python"])


def answer(status=200, body=BODY, **headers):
    return status, body, {"Content_Length": len(body)} | headers


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send(*(self.server.head_mishaps.pop(0) if self.server.head_mishaps else self.server.usual))

    def do_GET(self):
        self.send(*(self.server.mishaps.pop(0) if self.server.mishaps else self.server.usual))

    def send(self, status, body, headers):
        self.server.tokens.append(self.headers["Authorization"])
        self.send_response(status)
        for name, value in ({"X_Repo_Commit": COMMIT, "ETag": '"e7a9"'} | headers).items():
            if value is not None:
                self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """Gives its `mishaps` in place of the file, and then its `usual` answer. Keeps each request's token."""

    def __init__(self, host):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.usual, self.mishaps, self.tokens = f"http://{host}:{self.server_port}", answer(), [], []
        self.head_mishaps = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


@pytest.fixture
def serve():
    servers = []
    yield lambda host="127.0.0.1": servers.append(Server(host)) or servers[-1]
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def hub(serve):
    return serve()


@pytest.fixture
def read(hub, tmp_path):
    """Runs a client with a home of its own, checks whether it got the file, and gives its messages."""

    def run(client, fails=False, **settings):
        kept = {name: os.environ[name] for name in ("PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ}
        usual = {"HOME": str(tmp_path), "HF_ENDPOINT": hub.url + "/", "HF_HUB_DISABLE_TELEMETRY": "1"}
        done = subprocess.run([*client, "owner/model"], env=kept | usual | settings, capture_output=True, text=True)
        assert done.returncode == int(fails) and "Traceback" not in done.stderr, done.stderr
        assert fails or json.loads(done.stdout) == CONFIG
        return done.stderr

    return run


@either
@pytest.mark.parametrize(
    "mishap",
    [
        answer(204, b""),
        answer(206, BODY[:9]),
        answer(302, b""),
        answer(404, b"{}"),
        answer(body=BODY[:9], Content_Length=None),
        answer(body=b"<html>Sign in".ljust(len(BODY))),
    ],
    ids=["no content", "a part", "a redirect to nowhere", "missing", "cut short", "a portal's page"],
)
def test_a_bad_answer_does_not_spoil_the_next_run(hub, read, client, mishap):
    hub.mishaps = [mishap] * 2
    read(client, fails=True)
    hub.mishaps = []
    read(client)
    read(client, HF_HUB_OFFLINE="1")


@either
def test_a_passing_fault_is_tried_again_when_the_server_says(hub, read, client):
    cut_short = answer(body=BODY[:9], Content_Length=len(BODY))
    hub.mishaps = [cut_short, answer(429, b"{}", Retry_After=0), answer(503, b"{}", Retry_After=0)]
    assert "trying again in 0 s" in read(client)
    assert not hub.mishaps


def test_a_passing_fault_in_the_question_about_a_file_is_tried_again(hub, read):
    hub.head_mishaps = [answer(status, b"", Retry_After=0) for status in (429, 503, 520, 520, 520)]
    read(PYTHON)
    assert not hub.head_mishaps


@either
@pytest.mark.parametrize(("pause", "tries"), [(0, 5), (86400, 1)])
def test_a_lasting_fault_is_given_up(hub, read, client, pause, tries):
    hub.mishaps = [answer(500, b"{}", Retry_After=pause)] * 9
    assert "500" in read(client, fails=True)
    assert len(hub.mishaps) == 9 - tries


def test_a_file_has_the_size_that_the_hub_gave_with_its_redirect(hub, serve, read):
    store = serve()
    hub.usual = answer(302, b"", Location=store.url, X_Linked_Size=len(BODY))
    store.mishaps = [answer(body=b"{}")]
    assert f"2 bytes came instead of {len(BODY)}" in read(CPP)


def test_an_empty_answer_is_tried_again(hub, read):
    hub.mishaps = [answer(body=b"")]
    assert "empty" in read(CPP)


@either
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_the_token_goes_to_the_hub_alone(hub, serve, read, client, host):
    store = serve(host)
    hub.usual = answer(302, b"", Location=store.url + "/file", X_Linked_Size=len(BODY))
    store.mishaps = [answer(503, b"", Retry_After=0)]
    read(client, HF_TOKEN=" made-up\n")
    assert (set(hub.tokens), set(store.tokens)) == ({"Bearer made-up"}, {None})


@either
def test_the_token_of_a_login_is_sent_unless_forbidden(hub, read, client, tmp_path):
    (tmp_path / "token").write_text("stored\n")
    hub.usual = answer(401, b"{}")
    assert "401" in read(client, fails=True, HF_HOME="~")
    assert hub.tokens[-1] == "Bearer stored"
    read(client, fails=True, HF_HOME="~", HF_HUB_DISABLE_IMPLICIT_TOKEN="yes")
    assert hub.tokens[-1] is None


@pytest.mark.parametrize(
    ("first", "second", "variable", "cache"),
    [
        (CPP, PYTHON, "HF_HOME", "hub"),
        (PYTHON, CPP, "HF_HUB_CACHE", ""),
        (CPP, CPP, "XDG_CACHE_HOME", "huggingface/hub"),
    ],
)
def test_the_clients_share_a_cache_and_offline_use_nothing_else(hub, read, tmp_path, first, second, variable, cache):
    place = {variable: str(tmp_path / "place")}
    read(second, fails=True, HF_HUB_OFFLINE="True", **place)
    assert not hub.tokens
    read(first, HF_HUB_OFFLINE="0", **place)
    assert (tmp_path / "place" / cache / "models--owner--model/snapshots" / COMMIT / "config.json").read_bytes() == BODY
    hub.tokens.clear()
    read(second, HF_HUB_OFFLINE="1", **place)
    read(CPP, **place)
    assert not hub.tokens


@either
def test_a_damaged_file_in_the_cache_is_fetched_again(read, client, tmp_path):
    read(PYTHON)
    (cached,) = tmp_path.glob("**/snapshots/*/config.json")
    cached.write_bytes(BODY[:9])
    assert str(cached) in read(client, fails=True, HF_HUB_OFFLINE="1")
    read(client)
    assert cached.read_bytes() == BODY


@pytest.mark.parametrize("contents", [b"", BODY[:9], BODY])
def test_a_file_that_the_first_release_cached_is_used_if_it_is_whole(hub, read, tmp_path, contents):
    cached = tmp_path / ".cache/plait/models/owner/model/config.json"
    cached.parent.mkdir(parents=True)
    cached.write_bytes(contents)
    hub.usual = answer(X_Repo_Commit=None)
    read(CPP)
    read(CPP)
    assert len(hub.tokens) == (contents != BODY)
