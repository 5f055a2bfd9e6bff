"""The viewer, in Chromium, worked with the keyboard and the pointer."""

import sys
import unittest

import traces
from browser import Browser, find_chromium

CHROMIUM = find_chromium()
if not CHROMIUM:
    print("Skipped: no Chromium is on the PATH, and LOOP_TEST_CHROMIUM names none")
    sys.exit(77)

LISTS = "running microtasks tasks frames timers descriptors jobs coroutines others".split()

# Each step of the scenario `known`, as the lists that change.
KNOWN = [
    dict(running="outside the loop", tasks="task_a worker", frames="draw", timers="ring",
         descriptors="on_input"),
    dict(running="waiting"),
    dict(running="task_a", microtasks="micro_b micro_a", tasks="worker task_b"),
    dict(running="micro_b", microtasks="micro_a micro_a"),
    dict(running="micro_a", microtasks="micro_a"),
    dict(running="micro_a", microtasks=""),
    dict(running="worker", tasks="task_b", timers="sleep ring"),
    dict(running="waiting", coroutines="worker"),
    dict(running="task_b", tasks=""),
    dict(running="waiting"),
    dict(running="draw", frames=""),
    dict(running="waiting"),
    dict(running="sleep", tasks="worker", timers="ring", coroutines=""),
    dict(running="waiting"),
    dict(running="worker", tasks="", jobs="crunch"),
    dict(running="waiting", tasks="job", coroutines="worker"),
    dict(running="job", tasks="worker", jobs="", coroutines=""),
    dict(running="waiting"),
    dict(running="worker", microtasks="done", tasks=""),
    dict(running="done", microtasks=""),
    dict(running="waiting"),
    dict(running="ring", timers=""),
    dict(running="waiting"),
    dict(running="on_input", descriptors=""),
]


class Page(unittest.TestCase):
    browser: Browser

    @classmethod
    def setUpClass(cls) -> None:
        assert CHROMIUM
        cls.browser = Browser(CHROMIUM)
        cls.addClassCleanup(cls.browser.close)

    def open(self, scenario: str, width: int = 1280) -> None:
        self.page = traces.record(scenario, "html")
        self.browser.open(self.page, width)

    def tearDown(self) -> None:
        self.assertEqual(self.browser.complaints, [])
        self.assertEqual(self.browser.requests, [self.page.as_uri()])

    def text(self, selector: str) -> str:
        return " ".join(self.browser.texts(selector))

    def stage(self) -> dict[str, str]:
        return {name: self.text(f"#{name} .name") for name in LISTS}

    def step(self) -> int:
        return int(self.text("#position").split()[1].replace(",", ""))

    def go_to(self, step: int) -> None:
        self.browser.evaluate(f"scrubber.value = {step - 1}")
        self.browser.evaluate("scrubber.dispatchEvent(new Event('input'))")

    def view(self) -> str:
        return str(self.browser.evaluate("timeline.getAttribute('aria-label')"))

    def test_each_list_holds_what_it_should_at_every_step_in_both_directions(self) -> None:
        self.open("known")
        stages = [dict.fromkeys(LISTS, "")]
        for number, changes in enumerate(KNOWN, 1):
            stages.append(stages[-1] | changes)
            self.assertEqual((self.step(), self.stage()), (number, stages[-1]))
            self.browser.press("ArrowRight")
        for stage in reversed(stages[1:]):
            self.assertEqual(self.stage(), stage)
            self.browser.press("ArrowLeft")

    def test_it_says_what_a_step_does_and_leads_to_its_cause(self) -> None:
        self.open("known")
        self.go_to(8)
        self.assertEqual(self.text("#coroutines .detail"), "awaits sleep")
        self.assertEqual(self.text("#timers .detail").count("in "), 2)
        self.browser.click("#tasks .chip")
        self.assertEqual(self.text("#running .name"), "task_b")
        self.assertRegex(self.text("#cause"), "^Queued by task_a, ")
        self.browser.click("#cause button")
        self.assertIn("It queues 1 task and 2 microtasks.", self.text("#story"))

    def test_a_chip_moves_from_its_queue_unless_motion_is_unwelcome(self) -> None:
        self.open("known")
        step_and_look = """forward.click(),
            running.firstChild.getAnimations().map((each) => each.effect.getKeyframes()[0])"""
        self.go_to(2)
        (start,) = self.browser.evaluate(step_and_look)
        self.assertEqual(start["opacity"], "1")
        self.assertNotIn("translate(0px, 0px)", start["transform"])

        still = [{"name": "prefers-reduced-motion", "value": "reduce"}]
        self.browser.call("Emulation.setEmulatedMedia", features=still)
        self.addCleanup(self.browser.call, "Emulation.setEmulatedMedia", features=[])
        self.assertEqual(self.browser.evaluate(step_and_look), [])

    def test_it_plays_pauses_and_jumps(self) -> None:
        self.open("known")
        for key, shift, step in (("End", False, 24), ("ArrowLeft", True, 14), ("Home", False, 1)):
            self.browser.press(key, shift)
            self.assertEqual(self.step(), step)

        for pressed in ("true", "false"):
            self.browser.press(" ")
            self.assertEqual(self.browser.evaluate("play.ariaPressed"), pressed)
        self.browser.evaluate("speed.value = 60")
        self.browser.click("#play")
        self.browser.evaluate(
            "new Promise((done) => setInterval(() => play.ariaPressed === 'false' && done(), 10))"
        )
        self.assertEqual(self.step(), len(KNOWN))

    def test_a_stall_and_its_missed_frames_are_marked(self) -> None:
        self.open("stalled")
        marked = self.text("#summary [data-colour=stall]")
        self.assertRegex(marked, r"^\d stalls? \d+ missed frames$")
        self.browser.press("s")
        self.assertEqual(self.text("#running [data-colour=stall] .name"), "block")
        self.assertIn("stalls the loop", self.text("#story"))
        self.assertIn("block", self.browser.texts("#costs tr:has(.slow) .name"))

        self.browser.press("Home")
        self.browser.click("#costs tr:has(.slow) button")
        self.assertIn("stalls the loop", self.text("#story"))

    def test_the_timeline_zooms_and_a_click_goes_to_that_time(self) -> None:
        self.open("known")
        whole = self.view()
        self.browser.click("#timeline", across=0.8, down=0.01)
        self.assertEqual(self.step(), 21)  # the wait for the last timer
        self.browser.press("+")
        self.assertNotEqual(self.view(), whole)
        self.browser.press("0")
        self.assertEqual(self.view(), whole)

    def test_labels_stay_text(self) -> None:
        self.open("hostile")
        self.browser.press("ArrowRight")
        for label in traces.HOSTILE_LABELS:
            self.assertEqual(self.browser.texts("#timers .name")[0], label)
            self.browser.press("ArrowRight")
            self.assertEqual(self.browser.texts("#running .name"), [label])
            self.assertIn(label, self.browser.texts("#costs .name"))
        self.assertEqual(self.browser.evaluate("document.title"), "libloop trace")

    def test_a_full_ring_says_so_and_still_knows_what_was_waiting(self) -> None:
        self.open("overflowed")
        self.assertRegex(self.text("#notice"), r"dropped \d+ earlier events")
        self.browser.press("End")
        for _ in range(3):
            self.browser.press("ArrowLeft")
        self.assertEqual(self.text("#timers .name, #descriptors .name"), "ring on_input")

    def test_a_hundred_thousand_events_make_no_more_elements_than_a_few(self) -> None:
        self.open("crowded")
        self.assertRegex(self.text("#tasks .more, #timers .more"), r"^(\+[\d,]+ more ?){2}$")
        self.assertLess(self.browser.evaluate("document.querySelectorAll('*').length"), 400)
        self.browser.press("End")
        self.assertGreater(self.step(), 80_000)
        self.assertEqual(self.stage(), dict.fromkeys(LISTS, "") | {"running": "task_b"})

    def test_nothing_sticks_out_of_a_narrow_window(self) -> None:
        for scenario in ("known", "hostile"):
            self.open(scenario, width=340)
            for step in (1, 3):
                self.go_to(step)
                root = "document.documentElement"
                self.assertEqual(self.browser.evaluate(f"{root}.scrollWidth - {root}.clientWidth"), 0)

    def test_an_empty_trace_says_so(self) -> None:
        self.open("empty")
        self.assertIn("The trace is empty", self.text("#notice"))


traces.main()
