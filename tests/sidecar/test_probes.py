"""Our requests: where they go, and what a bad answer can do to us."""

import contextlib
import os
import socket
import threading
import time

import pytest

from hangdog.sidecar import fetch, profiles, server
from hangdog.sidecar.endpoints import respond
from hangdog.sidecar.kill import kill
from hangdog.sidecar.status import LOOP_PATIENCE, Status
from hangdog.sidecar.targets import Targets
from hangdog.sidecar.webhook import Webhook
from tests.sidecar.support import receiver
from tests.support import running, wait_until

OK = b"HTTP/1.1 200 OK\r\n"


def answer_to(first, for_ever=b""):
    def serve():
        with listener.accept()[0] as client, contextlib.suppress(OSError):
            client.recv(1000)
            client.sendall(first)
            while for_ever:
                client.sendall(for_ever)
                time.sleep(0.01 * (len(for_ever) == 1))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        request = fetch.Request(0, f"http://127.0.0.1:{listener.getsockname()[1]}/", 30)
        return wait_until(request.answer, "the answer")


def test_bad_answers_are_bounded_and_never_quoted(monkeypatch):
    assert answer_to(OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n").body == b"ab"
    assert "over 4 MB" in answer_to(OK + b"\r\n", bytes(1 << 16)).fault
    assert "cut short" in answer_to(OK + b"Content-Length: 9\r\n\r\nab").fault
    assert answer_to(b"s3cret\r\n").fault == "its answer is unusable: BadStatusLine"
    assert answer_to(b"HTTP/1.1 302 Found\r\nLocation: /other\r\n\r\n").fault == "it answers 302"
    monkeypatch.setattr(fetch, "_ANSWER_SECONDS", 0.05)
    assert answer_to(OK, b"x").fault == "its answer is unusable: TimeoutError"


def test_a_request_that_was_given_up_keeps_its_place_until_the_server_lets_go():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        request = fetch.Request(0, f"http://127.0.0.1:{listener.getsockname()[1]}/", 0.01)
        with listener.accept()[0] as client:
            while client.recv(1000):
                pass
            assert request.answer() is None
        assert not wait_until(request.answer, "the end").heard


def test_only_the_port_that_the_server_names_and_owns_is_asked():
    vllm = profiles.built_in()[0]
    with (
        socket.create_server(("127.0.0.1", 0)) as api,
        socket.create_server(("127.0.0.1", 0)) as store,
    ):
        port, me = api.getsockname()[1], os.getpid()
        api_inode, store_inode = (os.fstat(s.fileno()).st_ino for s in (api, store))
        named = server.Server(vllm, (me,), "vllm serve", port, None)
        url = f"http://127.0.0.1:{port}"
        assert server.addresses(named, {api_inode: me, store_inode: me}) == (url, url, ())
        assert server.addresses(named, {store_inode: me}) == (None, None, ())
        any_port = named._replace(port=0)
        assert server.addresses(any_port, {api_inode: me, store_inode: me + 1}).guesses == (url,)


@pytest.mark.parametrize("status", [200, 302])
def test_a_webhook_on_loopback_takes_no_proxy_and_no_redirect(status, monkeypatch):
    with receiver() as other, receiver(status, [("Location", other.url)]) as hook:
        monkeypatch.setenv("http_proxy", other.url)
        failures = []
        outbox = Webhook(f"{hook.url}/s3cret", failures.append).outbox
        outbox.put(b"1")
        outbox.drain(30)
        assert (hook.posts, other.posts) == ([1], [])
        assert failures == ["it answers 302"] * (status != 200)


def test_a_reused_pid_is_neither_watched_nor_killed():
    with running("sh", "-c", "echo ready; exec cat") as process:
        targets = Targets([process.pid])
        started = targets.roots[process.pid]
        targets.roots[process.pid] = started - 1  # as if we had known an earlier owner
        targets.refresh()
        assert not targets.members
        kill(process.pid, started - 1)
        print("alive", file=process.stdin, flush=True)
        assert process.stdout.readline() == "alive\n"
        kill(process.pid, started)
        assert process.wait(30) == -9


def test_a_watchdog_whose_loop_has_stopped_blames_itself_and_not_the_server():
    stale = Status(hung=True, at=time.monotonic() - LOOP_PATIENCE)
    requests = b"GET /healthz", b"HEAD /livez?a", b"GET /report.json", b"PUT /livez", b""
    assert [int(respond(r, stale).split()[1]) for r in requests] == [200, 503, 404, 405, 405]
