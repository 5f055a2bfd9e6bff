"""Drives headless Chromium over its DevTools pipe, with nothing but the standard library."""

import base64
import fcntl
import json
import os
import select
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

PATIENCE = 50  # seconds; only a hang takes this long
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
]


def find_chromium() -> str | None:
    """LOOP_TEST_CHROMIUM names the browser, if it is not on the PATH."""
    names = [os.environ.get("LOOP_TEST_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, (shutil.which(name) for name in names if name)), None)


class Browser:
    """One tab. `complaints` gathers the page's errors, and `requests` all that it loads."""

    def __init__(self, chromium: str) -> None:
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        commands, self.commands = os.pipe()
        self.replies, replies = os.pipe()

        def place_pipes() -> None:
            """Chromium reads descriptor 3 and writes descriptor 4."""
            copies = [fcntl.fcntl(fd, fcntl.F_DUPFD, 5) for fd in (commands, replies)]
            for place, copy in enumerate(copies, 3):
                os.dup2(copy, place)
                os.close(copy)

        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []  # it cannot start one as root
        self.process = subprocess.Popen(
            [chromium, *FLAGS, *sandbox, f"--user-data-dir={self.profile.name}", "about:blank"],
            preexec_fn=place_pipes,
            close_fds=False,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        os.close(commands)
        os.close(replies)

        self.unread = b""
        self.serial = 0
        self.session: dict[str, str] = {}
        self.loaded = False
        self.complaints: list[Any] = []
        self.requests: list[str] = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self) -> None:
        os.close(self.commands)  # which tells it to exit
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            os.close(self.replies)
            self.profile.cleanup()

    def receive(self) -> dict[str, Any]:
        while b"\0" not in self.unread:
            assert select.select([self.replies], [], [], PATIENCE)[0], "Chromium does not answer"
            more = os.read(self.replies, 1 << 20)
            assert more, "Chromium has exited"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message: dict[str, Any] = json.loads(text)

        event = message.get("method")
        self.loaded |= event == "Page.loadEventFired"
        if event in ("Runtime.exceptionThrown", "Log.entryAdded"):
            self.complaints.append(message["params"])
        elif event == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        return message

    def call(self, method: str, **params: Any) -> Any:
        self.serial += 1
        command = {"id": self.serial, "method": method, "params": params, **self.session}
        os.write(self.commands, json.dumps(command).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.serial:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, page: Path, width: int = 1280, height: int = 900) -> None:
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)
        self.loaded = False
        self.requests.clear()
        self.call("Page.navigate", url=page.as_uri())
        while not self.loaded:
            self.receive()

    def evaluate(self, script: str) -> Any:
        reply = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def texts(self, selector: str) -> list[str]:
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return list(self.evaluate(f"{found}.map((each) => each.textContent)"))

    def press(self, key: str, shift: bool = False) -> None:
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, modifiers=8 * shift)

    def click(self, selector: str, across: float = 0.5, down: float = 0.5) -> None:
        """Clicks at a place within an element, given as fractions of its size."""
        found = f"document.querySelector({json.dumps(selector)})"
        self.evaluate("document.getAnimations().forEach((each) => each.finish())")
        self.evaluate(f"{found}.scrollIntoView({{block: 'center'}})")
        box = self.evaluate(f"{found}.getBoundingClientRect().toJSON()")
        place = {"x": box["x"] + across * box["width"], "y": box["y"] + down * box["height"]}
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def screenshot(self) -> bytes:
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
