"""The page can send nothing anywhere. A server on loopback stands for the outside."""

import re
import socket
from contextlib import suppress

import pytest

import fimdist

# Each way in which a script can make a request without leaving the page.
ATTEMPTS = """async (url) => {
    const add = (tag, properties) =>
        document.body.appendChild(Object.assign(document.createElement(tag), properties));
    const refused = new Set();
    document.addEventListener("securitypolicyviolation", e => refused.add(e.effectiveDirective));
    fetch(url, {mode: "no-cors"}).catch(() => {});
    navigator.sendBeacon(url, "rules");
    new WebSocket(url.replace("http", "ws"));
    new FontFace("f", `url(${url})`).load().catch(() => {});
    for (const tag of ["img", "script", "audio"]) add(tag, {src: url});
    add("link", {rel: "stylesheet", href: url});
    add("form", {action: url, method: "post", target: "_blank"}).submit();
    await new Promise(resolve => setTimeout(resolve, 500));
    return [...refused].sort();
}"""


@pytest.fixture
def outside():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


def received(server):
    """Chromium connects ahead for a form, before it asks the policy, and then sends nothing."""
    sent = b""
    with suppress(BlockingIOError):
        while True:
            with server.accept()[0] as connection, suppress(BlockingIOError):
                connection.setblocking(False)
                sent += connection.recv(1000)
    return sent


@pytest.fixture
def page(browser, tmp_path):
    fimdist.mine([["a", "b"], ["a", "b"], ["c"]], min_count=1).rules().report(tmp_path / "r.html")
    with browser.new_context() as context:
        page = context.new_page()
        page.goto((tmp_path / "r.html").as_uri())
        yield page


def test_the_policy_refuses_every_request(page, outside, tmp_path):
    url = f"http://127.0.0.1:{outside.getsockname()[1]}/"
    refused = page.evaluate(ATTEMPTS, url)
    assert {"connect-src", "font-src", "form-action", "img-src", "media-src"} <= set(refused)
    assert received(outside) == b""

    (tmp_path / "plain.html").write_text("<body>A page with no policy does get through.")
    page.goto((tmp_path / "plain.html").as_uri())
    page.evaluate(ATTEMPTS, url)
    assert b"HTTP/1.1" in received(outside)


def test_nothing_invites_the_reader_to_leave_the_page(page):
    """A policy cannot stop a link or a new window, so the page must have neither."""
    assert page.locator("a[href]:not([href^='#']), form").count() == 0
    assert page.get_by_role("button", name=re.compile("^share", re.IGNORECASE)).count() == 0
