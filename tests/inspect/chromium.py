"""Drives headless Chromium over its DevTools pipe, with nothing but the standard library."""

import fcntl
import json
import os
import select
import shutil
import subprocess
import tempfile
from typing import Any

from browser import PATIENCE, Browser

KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowRight": 39, "ArrowDown": 40}
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
]


def find() -> str | None:
    """LOOP_TEST_CHROMIUM names the browser, if it is not on the PATH."""
    names = [os.environ.get("LOOP_TEST_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, (shutil.which(name) for name in names if name)), None)


class Chromium(Browser):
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
        self.errors: list[Any] = []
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
            self.errors.append(message["params"])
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

    def open(self, address: str, width: int = 1280, height: int = 900) -> None:
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)
        for url in ("about:blank", address):  # a change of the fragment alone would load nothing
            self.loaded = False
            self.requests.clear()
            self.call("Page.navigate", url=url)
            while not self.loaded:
                self.receive()

    def evaluate(self, expression: str) -> Any:
        reply = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def press(self, key: str, shift: bool = False) -> None:
        text = key if len(key) == 1 else "\r" if key == "Enter" else ""
        event = {"key": key, "modifiers": 8 * shift, "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
        self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
        self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def click_at(self, x: int, y: int) -> None:
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, x=x, y=y)

    def complaints(self) -> list[Any]:
        errors, self.errors = self.errors, []
        return errors + self.requests[1:]
