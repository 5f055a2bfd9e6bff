"""The viewer, worked with the keyboard and the pointer, in the browser that LOOP_TEST_BROWSER names."""

import os
import sys
import unittest

import chromium
import firefox
import traces
from browser import Browser

NAME = os.environ.get("LOOP_TEST_BROWSER", "chromium")
PROGRAM = {"chromium": chromium.find, "firefox": firefox.find}[NAME]()
if not PROGRAM:
    print(f"Skipped: {NAME} is not on the PATH, and LOOP_TEST_{NAME.upper()} names no program")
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

# The lowest ratio of contrast between any visible text and what is behind it.
WORST_CONTRAST = """(() => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const luminance = (colour) => {
        canvas.fillStyle = colour;
        canvas.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) =>
            byte <= 10 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = (each) => {
        const colour = getComputedStyle(each).backgroundColor;
        return colour === "rgba(0, 0, 0, 0)" ? behind(each.parentElement) : colour;
    };
    const hasText = (each) => [...each.childNodes].some((node) => node.nodeValue?.trim());
    return Math.min(...[...document.querySelectorAll("#stage *")].filter(hasText).map((each) => {
        const ratio = luminance(getComputedStyle(each).color) / luminance(behind(each));
        return Math.max(ratio, 1 / ratio);
    }));
})()"""


class Page(unittest.TestCase):
    browser: Browser
    is_open = False

    @classmethod
    def setUpClass(cls) -> None:
        assert PROGRAM
        cls.browser = chromium.Chromium(PROGRAM) if NAME == "chromium" else firefox.Firefox(PROGRAM)
        cls.addClassCleanup(cls.browser.close)

    def open(self, scenario: str, width: int = 1280, height: int = 900, fragment: str = "") -> None:
        if self.is_open:  # opening a page forgets the complaints about the last one
            self.assertEqual(self.browser.complaints(), [])
        self.is_open = True
        self.browser.open(traces.record(scenario, "html").as_uri() + fragment, width, height)

    def tearDown(self) -> None:
        self.assertEqual(self.browser.complaints(), [])

    def emulate(self, feature: str, value: str) -> None:
        if not isinstance(self.browser, chromium.Chromium):
            self.skipTest("only Chromium can be told to emulate a preference")
        self.browser.call("Emulation.setEmulatedMedia", features=[{"name": feature, "value": value}])
        self.addCleanup(self.browser.call, "Emulation.setEmulatedMedia", features=[])

    def text(self, selector: str) -> str:
        return " ".join(self.browser.texts(selector))

    def stage(self) -> dict[str, str]:
        return {name: self.text(f"#{name} .name") for name in LISTS}

    def step(self) -> int:
        return int(self.text("#position").split()[1].replace(",", ""))

    def go_to(self, step: int) -> None:
        self.browser.evaluate(f"scrubber.value = {step - 1}, scrubber.dispatchEvent(new Event('input'))")

    def find(self, name: str) -> None:
        """Goes to a callback's next run, as a user would."""
        self.browser.type("/" + name)
        self.browser.press("Enter")

    def chips(self, selector: str) -> list[tuple[str, str]]:
        texts = self.browser.texts(f"{selector} .chip span")
        return list(zip(texts[::2], texts[1::2]))

    def focused(self) -> str:
        return str(self.browser.evaluate("document.activeElement.id || document.activeElement.textContent"))

    def tab_to(self, text: str) -> None:
        for _ in range(40):
            self.browser.press("Tab")
            if self.focused().startswith(text):
                return
        self.fail(f"Tab does not reach {text}")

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

        self.emulate("prefers-reduced-motion", "reduce")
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
        self.browser.click("#rows tr:has(.slow) button")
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

    def test_a_label_does_not_reverse_the_words_after_it(self) -> None:
        self.open("reversing_label")
        self.find("cook")
        left_of_letter = """((place) => {
            const [range, text] = [new Range(), story.lastChild];
            range.setStart(text, text.length - place);
            range.setEnd(text, text.length - place + 1);
            return range.getBoundingClientRect().left;
        })"""
        self.assertLess(*(self.browser.evaluate(f"{left_of_letter}({place})") for place in (4, 3)))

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

    def test_an_idle_loop_says_so(self) -> None:
        self.open("idle")
        self.assertIn("The loop was idle", self.text("#notice"))
        self.assertEqual(self.chips("#timers"), [("task_b", "in 1 s")])

    # ---- The facts ----

    def test_a_timer_shows_the_deadline_that_it_has_at_each_step(self) -> None:
        self.open("server")
        self.find("start_serving")
        timers = self.chips("#timers")
        self.assertEqual(len(timers), 4)
        for _, detail in timers:
            self.assertRegex(detail, r"^(in [\d.]+ [mµ]s|due)$")
        self.find("first_traffic")
        self.assertRegex(self.chips("#timers")[-1][1], r"^in [\d.]+ s$")

        self.open("pipeline")
        self.find("heartbeat")
        self.browser.press("ArrowLeft")
        self.assertIn(("heartbeat", "due"), self.chips("#timers"))
        self.browser.press("ArrowRight")
        self.browser.press("ArrowRight")
        self.assertIn(("heartbeat", "in 70 ms"), self.chips("#timers"))

    def test_a_stall_lists_what_it_made_late_and_nothing_else(self) -> None:
        self.open("server")
        self.find("load the config")
        due = [name for name, detail in self.chips("#timers") if detail == "due"]
        self.assertEqual(due, ["flush", "report"])
        late = dict(self.chips("#late"))
        self.assertEqual(set(late), {"flush", "report", "draw"})
        self.assertRegex(late["flush"], r"^[\d.]+ m?s late$")
        self.browser.click("#late li:last-child .chip")
        lateness = late[self.text("#running .name")].removesuffix(" late")
        self.assertIn(f"It begins {lateness} after it was due.", self.text("#story"))

    def test_a_trace_saved_at_a_stall_says_what_has_yet_to_run(self) -> None:
        self.open("saved_at_stall")
        self.browser.press("End")
        self.assertEqual(self.chips("#tasks"), [("task_b", "still queued")])
        self.assertRegex(dict(self.chips("#late"))["flush"], r"^at least [\d.]+ m?s late$")
        self.assertRegex(self.text("#summary li:last-child"), r"^[1-9]\d* missed frames$")

    def test_the_phase_is_that_of_the_running_step(self) -> None:
        self.open("known")
        for step, phase in {1: "", 2: "wait", 3: "tasks", 4: "microtasks", 11: "frames", 24: "I/O"}.items():
            self.go_to(step)
            self.assertEqual(self.text("#phases [aria-current=true]"), phase)

    def test_a_coroutine_names_what_it_awaits_and_leads_to_where_it_resumes(self) -> None:
        self.open("pipeline")
        self.find("producer")
        self.assertIn("until it yields.", self.text("#story"))
        waiting = dict(self.chips("#coroutines"))
        self.assertEqual(waiting["cook"], "awaits channel orders (receiving from a channel)")
        self.assertEqual(waiting["buyer"], "awaits stream supplier (reading)")
        self.assertRegex(waiting["manager"], r"^awaits channel #\d+ ")

        self.find("cashier")
        self.assertIn("The trace ends before it resumes.", self.text("#story"))
        self.browser.press("p")
        self.assertIn("until it awaits channel refunds", self.text("#story"))
        self.browser.click("#story .link")
        self.assertEqual(self.text("#running .name, #run-number"), "run 2 of 2 cashier")

    def test_a_full_ring_says_what_it_knows_and_what_it_dropped(self) -> None:
        self.open("pipeline_overflowed")
        self.browser.click("#coroutines .more")
        waiting = dict(self.chips("#whole-list"))
        self.assertEqual(waiting["buyer"], "awaits stream supplier (reading)")
        self.assertRegex(waiting["manager"], r"^awaits channel #\d+ ")
        self.assertEqual(waiting["cashier"], "what it awaits was dropped from the trace")
        self.browser.press("Escape")
        self.find("heartbeat")
        self.assertEqual(self.text("#cause"), "The step that set it up was dropped from the trace.")

    def test_each_step_says_why_it_runs_next(self) -> None:
        self.open("ordered")
        self.go_to(3)
        self.assertIn("A new turn must begin before the 2 due timers can run", self.text("#reason"))
        for name, reason in (
            ("micro_a", "Microtasks go before the 4 queued tasks and the 2 due timers."),
            ("task_b", "Tasks go before the 2 due timers."),
            ("on_input", "I/O goes before the 2 due timers."),
            ("first", "Timers go by deadline, so it is ahead of the other due timer."),
        ):
            self.find(name)
            self.assertEqual(self.text("#reason"), f"Why now: {reason}")
        self.open("server")
        self.find("draw")
        self.assertIn("A due frame goes before the queued task and ", self.text("#reason"))

    def test_timeouts_that_share_a_deadline_each_have_their_own_step(self) -> None:
        self.open("tied")
        for reason, details in (
            ("ahead of the 2 other due timers.", ["due", "due", "expired"]),
            ("ahead of the other due timer.", ["due", "expired"]),
        ):
            self.find("receiving")
            self.assertIn(reason, self.text("#reason"))
            self.assertEqual(self.browser.texts("#timers .detail"), details)

    def test_a_trace_that_began_late_does_not_invent_earlier_causes(self) -> None:
        self.open("started_late")
        self.find("busy")
        self.assertEqual(self.text("#cause"), "Queued before the trace began.")
        self.find("sleep")
        self.assertEqual(self.text("#cause"), "Set up outside the loop, or before the trace began.")

    def test_a_ring_that_has_lost_every_step_says_so(self) -> None:
        self.open("no_steps")
        self.assertRegex(self.text("#notice"), r"dropped \d+ earlier events.* No step is left")

    def test_what_a_stall_handler_queues_is_its_own_doing(self) -> None:
        self.open("handled_stall")
        self.find("micro_a")
        self.assertNotIn("It queues", self.text("#story"))
        self.assertRegex(self.text("#cause"), "^Queued by react, ")
        self.find("draw")
        self.assertRegex(self.text("#cause"), "^Set up by react, ")

    def test_a_wait_for_a_signal_leads_to_a_step_of_that_name(self) -> None:
        self.open("signalled")
        self.browser.click("#descriptors .chip")
        self.assertEqual(self.text("#running .name"), "waiting for a signal")

    # ---- Finding things ----

    def test_every_entry_of_a_long_list_can_be_reached(self) -> None:
        self.open("clients")
        self.browser.click("#tasks .more")
        self.browser.click("#whole .last")
        self.assertEqual(self.text("#whole .range"), "9,901–10,000 of 10,000")
        self.browser.click("#whole-list li:last-child .chip")
        self.assertEqual((self.text("#running .name"), self.step()), ("micro_a", 10_002))

        self.browser.click("#timers .more")
        self.browser.type("Client 7777")
        self.assertEqual(self.chips("#whole-list"), [("client 7777", "in 7.78 s")])

    def test_the_table_holds_every_callback_and_can_be_searched_and_sorted(self) -> None:
        self.open("clients")
        self.assertEqual(self.text("#table-pages .range"), "1–20 of 10,002")
        for column, first in (("calls", "task_b"), ("name", "client 1"), ("name", "task_b")):
            self.browser.click(f"[data-sort={column}] button")
            self.assertEqual(self.browser.texts("#rows .name")[0], first)
        self.find("client 9876")
        self.assertEqual(self.text("#running .name, #rows .name"), "client 9876 client 9876")

        self.find("task_b")
        for key, run in (("n", "2"), ("p", "1"), ("p", "9,999")):
            self.browser.press(key)
            self.assertEqual(self.text("#run-number"), f"run {run} of 9,999")
        self.browser.type("/no such name")
        self.assertEqual(self.text("#rows tr, #table-pages .range"), "Nothing matches.")

    def test_the_address_follows_the_step_and_takes_it_as_it_is_printed(self) -> None:
        self.open("clients", fragment="#17,957")
        self.assertEqual(self.step(), 17_957)
        self.browser.press("ArrowRight")
        self.browser.evaluate(
            "new Promise((done) => setInterval(() => location.hash === '#17958' && done(), 10))"
        )
        self.open("known", fragment="#step%2012")
        self.assertEqual(self.step(), 12)

    # ---- The keyboard and the screen ----

    def test_the_keyboard_reaches_the_lists_and_keeps_its_place(self) -> None:
        self.open("pipeline")
        self.find("producer")
        self.tab_to("cashier")
        self.browser.press("Enter")
        self.assertEqual((self.text("#running .name"), self.focused()), ("cashier", "now"))
        self.tab_to("manager")  # which leads nowhere
        self.browser.press("ArrowRight")
        self.assertEqual(self.focused(), "now")

        self.tab_to("manager")
        self.tab_to("+")
        self.browser.press("Enter")
        self.tab_to("producer")
        self.browser.press("Enter")
        self.assertEqual((self.text("#running .name"), self.focused()), ("producer", "now"))

    def test_the_arrows_step_after_a_speed_is_chosen(self) -> None:
        self.open("known")
        self.tab_to("speed")
        self.browser.press("ArrowDown")
        self.browser.press("ArrowRight")
        self.assertEqual((self.step(), self.browser.evaluate("speed.value")), (2, "5"))

    def test_on_a_phone_a_row_of_the_table_brings_its_step_into_view(self) -> None:
        self.open("pipeline", width=360, height=640)
        self.browser.click("#rows button")
        self.assertGreaterEqual(self.browser.box("#running")["top"], self.browser.box("#transport")["bottom"])
        self.assertLessEqual(self.browser.box("#story")["bottom"], self.browser.evaluate("innerHeight"))

    def test_a_long_label_leaves_room_for_its_detail(self) -> None:
        self.open("long_labels", width=360)
        self.go_to(3)
        self.assertEqual(self.chips("#timers")[0][1], "in 5 ms")
        is_cut = "(each) => each.scrollWidth > each.clientWidth"
        for step in (3, 4):
            self.go_to(step)
            parts = "[...document.querySelectorAll('.chip, .detail')]"
            self.assertEqual(self.browser.evaluate(f"{parts}.filter({is_cut}).length"), 0)

    def check_contrast(self) -> None:
        for scenario, steps in (("known", (1, 3, 4, 7, 11, 13, 15, 17, 24)), ("saved_at_stall", (99,))):
            self.open(scenario)
            for step in steps:
                self.go_to(step)
                self.assertGreaterEqual(self.browser.evaluate(WORST_CONTRAST), 4.5, step)

    def test_text_has_enough_contrast(self) -> None:
        self.check_contrast()

    def test_text_has_enough_contrast_in_the_dark(self) -> None:
        self.emulate("prefers-color-scheme", "dark")
        self.check_contrast()


traces.main()
