"""What the page's tests do with a browser. chromium.py and firefox.py drive the two that they use."""

import json
from abc import ABC, abstractmethod
from typing import Any

PATIENCE = 50  # seconds; only a hang takes this long


class Browser(ABC):
    """One tab."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def open(self, address: str, width: int = 1280, height: int = 900) -> None:
        """Loads a page afresh."""

    @abstractmethod
    def evaluate(self, expression: str) -> Any:
        """Returns its value, or what its promise resolves to."""

    @abstractmethod
    def press(self, key: str, shift: bool = False) -> None: ...

    @abstractmethod
    def click_at(self, x: int, y: int) -> None: ...

    @abstractmethod
    def complaints(self) -> list[Any]:
        """Returns the page's errors, and whatever it has loaded besides itself."""

    def texts(self, selector: str) -> list[str]:
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return list(self.evaluate(f"{found}.map((each) => each.textContent)"))

    def box(self, selector: str) -> dict[str, float]:
        found = f"document.querySelector({json.dumps(selector)})"
        return dict(self.evaluate(f"{found}.getBoundingClientRect().toJSON()"))

    def click(self, selector: str, across: float = 0.5, down: float = 0.5) -> None:
        """Clicks at a place within an element, given as fractions of its size."""
        self.evaluate("document.getAnimations().forEach((each) => each.finish())")
        self.evaluate(f"document.querySelector({json.dumps(selector)}).scrollIntoView({{block: 'center'}})")
        box = self.box(selector)
        self.click_at(int(box["x"] + across * box["width"]), int(box["y"] + down * box["height"]))

    def type(self, text: str) -> None:
        for character in text:
            self.press(character)
