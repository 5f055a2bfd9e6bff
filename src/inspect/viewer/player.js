// Starts the page: the summary, and the controls that choose a step.
"use strict";

const LONGEST_MOTION = 450;

/** Browsers limit how often a page may change its address. */
const ADDRESS_DELAY = 100;

/** @param {Trace} trace */
function showSummary({ steps, callbacks, duration, stalls, missedFrames }) {
    /** @type {(value: string, words: string, isBad?: boolean) => HTMLElement} */
    const figure = (value, words, isBad = false) => {
        const item = element("li", "", element("b", "", value), ` ${words}`);
        if (isBad) item.dataset.colour = "stall";
        return item;
    };
    /** @type {(count: number, noun: string, isBad?: boolean) => HTMLElement} */
    const tally = (count, noun, isBad) =>
        figure(numberFormat.format(count), plural(count, noun), isBad && count > 0);

    const busy = callbacks.reduce((sum, step) => sum + durationOf(step), 0);
    byId("summary").append(
        figure(formatDuration(duration), "traced"),
        figure(`${Math.round((100 * busy) / (duration || 1))}%`, "in callbacks"),
        tally(steps.filter(({ type }) => type === "wait").length, "turn"),
        tally(callbacks.length, "callback"),
        tally(stalls.length, "stall", true),
        tally(missedFrames.reduce((sum, { count }) => sum + count, 0), "missed frame", true),
    );
}

/** @param {string} text */
function showNotice(text) {
    byId("notice").append(`${text} `);
    byId("notice").hidden = false;
}

class Player {
    #index = 0;
    /** The request for the next animation frame while it plays, and otherwise 0. */
    #request = 0;
    #addressTimer = 0;

    /** @param {Trace} trace */
    constructor(trace) {
        this.trace = trace;
        this.stage = new Stage(trace);
        this.table = new Table(trace);
        const canvas = /** @type {HTMLCanvasElement} */ (byId("timeline"));
        this.timeline = new Timeline(canvas, trace, (index) => this.goTo(index));
        this.scrubber = /** @type {HTMLInputElement} */ (byId("scrubber"));
        this.scrubber.max = String(trace.steps.length - 1);
        this.speed = /** @type {HTMLSelectElement} */ (byId("speed"));
        byId("next-stall").hidden = trace.stalls.length === 0;
        this.#listen();
        this.#followAddress();
    }

    /** @param {number} index */
    goTo(index) {
        this.#pause();
        this.#show(index, LONGEST_MOTION);
    }

    /**
     * Goes to a step, and takes the reader and the keyboard there too.
     * @param {number} index
     */
    #followLink(index) {
        this.stage.whole.dialog.close();
        this.goTo(index);
        const { top, bottom } = byId("running").getBoundingClientRect();
        const isInView = top >= byId("transport").getBoundingClientRect().bottom && bottom <= innerHeight;
        if (!isInView) byId("now").scrollIntoView();
        byId("now").focus({ preventScroll: true });
    }

    /** An address that ends in #1234 or #1,234 opens at that step. */
    #followAddress() {
        const digits = location.hash.replace(/%[0-9a-f]{2}|,/gi, "").match(/\d+/);
        this.#pause();
        this.#show(Number(digits?.[0] ?? 1) - 1, 0);
    }

    #updateAddress() {
        if (this.#index > 0 || location.hash) history.replaceState(null, "", `#${this.#index + 1}`);
    }

    /**
     * @param {number} wanted
     * @param {number} motion
     */
    #show(wanted, motion) {
        const { steps } = this.trace;
        const index = Math.min(Math.max(wanted, 0), steps.length - 1);
        const isStill = matchMedia("(prefers-reduced-motion: reduce)").matches;
        const moves = Math.abs(index - this.#index) === 1 && !isStill;
        this.#index = index;
        this.stage.show(steps[index], moves ? motion : 0);
        this.timeline.show(steps[index]);
        this.scrubber.value = String(index);
        const [place, count] = [index + 1, steps.length].map((each) => numberFormat.format(each));
        const time = formatDuration(steps[index].start).replace(" ", "\u00a0");
        byId("position").textContent = `step ${place} of ${count} · ${time}`;
        clearTimeout(this.#addressTimer);
        this.#addressTimer = setTimeout(() => this.#updateAddress(), ADDRESS_DELAY);
    }

    // ---- Playing ----

    #play() {
        const last = this.trace.steps.length - 1;
        if (this.#index === last) this.#show(0, 0);
        let owed = 1;
        let before = performance.now();
        const tick = (/** @type {number} */ now) => {
            const speed = Number(this.speed.value);
            // After the tab has been hidden, it goes on from where it was.
            owed += (Math.min(Math.max(now - before, 0), 100) * speed) / 1000;
            before = now;
            const motion = speed > 10 ? 0 : Math.min(700 / speed, LONGEST_MOTION);
            if (owed >= 1) this.#show(this.#index + Math.floor(owed), motion);
            owed %= 1;
            if (this.#index === last) this.#pause();
            else this.#setRequest(requestAnimationFrame(tick));
        };
        this.#setRequest(requestAnimationFrame(tick));
    }

    #pause() {
        cancelAnimationFrame(this.#request);
        this.#setRequest(0);
    }

    /** @param {number} request */
    #setRequest(request) {
        this.#request = request;
        byId("play").setAttribute("aria-pressed", String(request !== 0));
    }

    #goToNextStall() {
        const { stalls } = this.trace;
        const stall = stalls.find(({ first }) => first.index > this.#index) ?? stalls.at(0);
        if (stall) this.#followLink(stall.first.index);
    }

    /**
     * Returns the index of a callback's nearest run in one direction. It wraps around at the ends.
     * @param {1 | -1} direction
     * @param {Callback | undefined} callback
     */
    #nearestRun(direction, callback = this.trace.callbackOf(this.trace.steps[this.#index])) {
        if (!callback) return this.#index;
        const { runs } = callback;
        const place = direction > 0 ? firstIndex(runs, ({ index }) => index > this.#index)
                                    : firstIndex(runs, ({ index }) => index >= this.#index) - 1;
        return runs[(place + runs.length) % runs.length].index;
    }

    // ---- Input ----

    #listen() {
        /** @type {[button: string, keys: string[], action: (stride: number) => void][]} */
        const commands = [
            ["play", [" "], () => (this.#request ? this.#pause() : this.#play())],
            ["back", ["ArrowLeft"], (stride) => this.goTo(this.#index - stride)],
            ["forward", ["ArrowRight"], (stride) => this.goTo(this.#index + stride)],
            ["first", ["Home"], () => this.goTo(0)],
            ["last", ["End"], () => this.goTo(Infinity)],
            ["next-stall", ["s", "S"], () => this.#goToNextStall()],
            ["next-run", ["n", "N"], () => this.goTo(this.#nearestRun(1))],
            ["previous-run", ["p", "P"], () => this.goTo(this.#nearestRun(-1))],
            ["find", ["/"], () => (this.table.search.focus(), this.table.search.select())],
            ["zoom-in", ["+", "="], () => this.timeline.zoom(2)],
            ["zoom-out", ["-"], () => this.timeline.zoom(1 / 2)],
            ["fit", ["0"], () => this.timeline.fit()],
        ];
        for (const [button, , action] of commands) {
            byId(button).addEventListener("click", () => action(1));
        }

        document.addEventListener("keydown", (event) => {
            const { key, target, shiftKey, ctrlKey, metaKey, altKey } = event;
            const isTheirs = this.stage.whole.dialog.open || target === this.table.search ||
                             (key === " " && target instanceof HTMLButtonElement);
            const command = commands.find(([, keys]) => keys.includes(key));
            if (!command || isTheirs || ctrlKey || metaKey || altKey) return;
            event.preventDefault();
            command[2](shiftKey ? 10 : 1);
        });
        document.addEventListener("click", ({ target, detail }) => {
            if (!(target instanceof Element)) return;
            // After a click with the pointer, Space should play, not press that button again.
            if (detail > 0) target.closest("button")?.blur();
            const link = target.closest("[data-step]");
            if (link instanceof HTMLElement) this.#followLink(Number(link.dataset.step));
            if (target.closest(".more")) this.#pause();
        });
        this.table.search.addEventListener("keydown", ({ key }) => {
            const [first] = this.table.found;
            if (key === "Enter" && first) this.#followLink(this.#nearestRun(1, first));
            if (key === "Escape") byId("now").focus();
        });
        this.scrubber.addEventListener("input", () => this.goTo(Number(this.scrubber.value)));
        addEventListener("hashchange", () => this.#followAddress());
    }
}

function start() {
    const trace = new Trace(JSON.parse(byId("trace").textContent ?? ""));
    showSummary(trace);
    const { dropped } = trace.settings;
    if (dropped > 0) {
        showNotice(`The trace was full, so it dropped ${formatCount(dropped, "earlier event")}. ` +
                   "A larger capacity in loop_trace_options keeps more.");
    }
    if (trace.steps.length === 0) {
        showNotice(dropped > 0 ? "No step is left: the events of one callback's objects have filled it."
                               : "The trace is empty: no step ended while it was recorded.");
        document.querySelector("main")?.remove();
        return;
    }
    if (trace.callbacks.length === 0) {
        showNotice("The loop was idle: no callback ran in this trace.");
        byId("costs-card").hidden = byId("find").hidden = true;
    }
    new Player(trace);
}

start();
