"""Drives headless Firefox over its Marionette port, with nothing but the standard library."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from browser import PATIENCE, Browser

PREFERENCES = {
    "marionette.port": 0,  # any free port on loopback
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
}

# WebDriver's code points for the keys that are not characters.
KEYS = {
    "Tab": "\ue004",
    "Enter": "\ue006",
    "Shift": "\ue008",
    "Escape": "\ue00c",
    "End": "\ue010",
    "Home": "\ue011",
    "ArrowLeft": "\ue012",
    "ArrowRight": "\ue014",
    "ArrowDown": "\ue015",
}


def find() -> str | None:
    """LOOP_TEST_FIREFOX names the browser, if it is not on the PATH."""
    names = [os.environ.get("LOOP_TEST_FIREFOX"), "firefox-esr", "firefox"]
    return next(filter(None, (shutil.which(name) for name in names if name)), None)


class Firefox(Browser):
    def __init__(self, firefox: str) -> None:
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        profile = Path(self.profile.name)
        lines = [f"user_pref({json.dumps(k)}, {json.dumps(v)});" for k, v in PREFERENCES.items()]
        (profile / "user.js").write_text("\n".join(lines))
        self.process = subprocess.Popen(
            [firefox, "--headless", "--marionette", "--no-remote", "--profile", profile],
            env=os.environ | {"HOME": self.profile.name},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            self.connect(profile / "MarionetteActivePort")
        except BaseException:
            self.process.kill()
            raise

    def connect(self, port: Path) -> None:
        deadline = time.monotonic() + PATIENCE
        while not (port.exists() and port.read_text()):
            assert self.process.poll() is None and time.monotonic() < deadline, "no Firefox"
            time.sleep(0.05)
        with socket.create_connection(("127.0.0.1", int(port.read_text())), PATIENCE) as connection:
            self.stream = connection.makefile("rwb")
        self.receive()  # its greeting
        self.call("WebDriver:NewSession")

    def close(self) -> None:
        try:
            self.call("Marionette:Quit")
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self.stream.close()
            self.profile.cleanup()

    def receive(self) -> Any:
        """A message is its length, a colon and JSON."""
        length = b""
        while (byte := self.stream.read(1)) != b":":
            assert byte, "Firefox has exited"
            length += byte
        return json.loads(self.stream.read(int(length)))

    def call(self, command: str, **params: Any) -> Any:
        message = json.dumps([0, 1, command, params]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error
        return result

    def open(self, address: str, width: int = 1280, height: int = 900) -> None:
        self.call("WebDriver:Navigate", url="about:blank")
        self.call("WebDriver:SetWindowRect", width=width, height=height)
        self.call("WebDriver:Navigate", url=address)
        self.evaluate(
            "window.errors = [], addEventListener('error', (event) => errors.push(event.message))"
        )

    def evaluate(self, expression: str) -> Any:
        return self.call("WebDriver:ExecuteScript", script=f"return ({expression})", args=[])["value"]

    def perform(self, device: str, actions: list[dict[str, Any]]) -> None:
        source = {"type": device, "id": device, "actions": actions}
        self.call("WebDriver:PerformActions", actions=[source])

    def press(self, key: str, shift: bool = False) -> None:
        values = [KEYS.get(each, each) for each in ["Shift"] * shift + [key]]
        down = [{"type": "keyDown", "value": value} for value in values]
        self.perform("key", down + [each | {"type": "keyUp"} for each in reversed(down)])

    def click_at(self, x: int, y: int) -> None:
        buttons = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self.perform("pointer", [{"type": "pointerMove", "x": x, "y": y}, *buttons])

    def complaints(self) -> list[Any]:
        loaded = "performance.getEntriesByType('resource').map((each) => each.name)"
        return list(self.evaluate(f"[...errors, ...{loaded}]"))
