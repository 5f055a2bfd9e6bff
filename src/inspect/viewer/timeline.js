// The timeline: a row for each type of step. What is narrower than a pixel is drawn once for that pixel.
"use strict";

/**
 * @typedef {{start: number, end: number, name: string}} Span
 * @typedef {object} Row
 * @property {string} title
 * @property {string} colour
 * @property {Span[]} spans In order, and apart.
 * @property {boolean} ofSteps
 */

const AXIS_HEIGHT = 22;
const ROW_HEIGHT = 22;
const DEPTH_HEIGHT = 30;
const GUTTER = 76;
const MOST_JOB_ROWS = 4;
const SHORTEST_VIEW = 0.5;

/** @type {[title: string, colour: string, ...types: string[]][]} */
const STEP_ROWS = [
    ["Wait", "wait", "wait"],
    ["Tasks", "task", "task"],
    ["Microtasks", "microtask", "microtask"],
    ["I/O", "descriptor", "descriptor", "signal"],
    ["Timers", "timer", "timer"],
    ["Frames", "frame", "frame"],
    ["Others", "other", "hook", "callback"],
];

/**
 * Packs the jobs into a few rows. One that fits in none is merged into the last.
 * @param {Trace} trace
 * @returns {Row[]}
 */
function jobRows({ waiters, steps, duration }) {
    /** @type {Span[][]} */
    const rows = [];
    for (const { group, name, from, until } of waiters.values()) {
        if (group !== "jobs") continue;
        const span = { name, start: steps[from]?.start ?? 0, end: steps[until]?.start ?? duration };
        const free = rows.find((row) => row[row.length - 1].end <= span.start);
        const crowded = rows[MOST_JOB_ROWS - 1]?.at(-1);
        if (free) free.push(span);
        else if (!crowded) rows.push([span]);
        else Object.assign(crowded, { name: "more jobs", end: Math.max(crowded.end, span.end) });
    }
    return rows.map((spans, i) => ({ title: i ? "" : "Jobs", colour: "job", spans, ofSteps: false }));
}

class Timeline {
    /** @type {Step | undefined} */
    #current;
    #from = 0;
    #span = 1;

    /**
     * @param {HTMLCanvasElement} canvas
     * @param {Trace} trace
     * @param {(index: number) => void} onChoose
     */
    constructor(canvas, trace, onChoose) {
        this.canvas = canvas;
        this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
        this.style = getComputedStyle(canvas);
        this.trace = trace;
        /** @type {Row[]} */
        this.rows = STEP_ROWS.map(([title, colour, ...types]) => ({
            title,
            colour,
            spans: /** @type {Span[]} */ (trace.steps.filter(({ type }) => types.includes(type))),
            ofSteps: true,
        })).filter(({ colour, spans }) => spans.length > 0 || (colour === "frame" && trace.missedFrames.length > 0))
            .concat(jobRows(trace));
        this.depths = trace.steps.map(({ args: { depth } }) => depth[0] + depth[1]);
        this.deepest = this.depths.reduce((a, b) => Math.max(a, b), 1);
        this.height = AXIS_HEIGHT + this.rows.length * ROW_HEIGHT + DEPTH_HEIGHT;
        canvas.style.height = `${this.height}px`;

        this.#listen(onChoose);
        this.fit();
        new ResizeObserver(() => this.#draw()).observe(canvas);
        matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#draw());
    }

    // ---- The view ----

    /** @param {Step} step */
    show(step) {
        this.#current = step;
        const isVisible = step.end >= this.#from && step.start <= this.#from + this.#span;
        this.#view(isVisible ? this.#from : step.start - this.#span / 4, this.#span);
    }

    fit() {
        this.#view(0, Infinity);
    }

    /**
     * @param {number} factor Above 1, it zooms in.
     * @param {number} pivot The time that stays where it is.
     */
    zoom(factor, pivot = this.#current?.start ?? 0) {
        const span = Math.max(this.#span / factor, SHORTEST_VIEW);
        this.#view(pivot - ((pivot - this.#from) * span) / this.#span, span);
    }

    /**
     * @param {number} from
     * @param {number} span
     */
    #view(from, span) {
        const whole = Math.max(this.trace.duration, SHORTEST_VIEW);
        this.#span = Math.min(span, whole);
        this.#from = Math.min(Math.max(from, 0), whole - this.#span);
        const label = `The timeline: ${formatDuration(this.#span)} from ${formatDuration(this.#from)}`;
        this.canvas.setAttribute("aria-label", label);
        this.#draw();
    }

    #width = 1;

    /** @param {number} time */
    #xOf(time) {
        return GUTTER + ((time - this.#from) / this.#span) * (this.#width - GUTTER);
    }

    /** @param {number} x */
    #timeAt(x) {
        return this.#from + ((x - GUTTER) / (this.#width - GUTTER)) * this.#span;
    }

    // ---- The pointer ----

    /**
     * Returns the step in the pointer's row if one is near, and otherwise the step at that time.
     * @param {MouseEvent} event
     */
    #stepAt({ offsetX: x, offsetY: y }) {
        const row = this.rows[Math.floor((y - AXIS_HEIGHT) / ROW_HEIGHT)];
        const own = row?.ofSteps ? /** @type {Step[]} */ (row.spans) : [];
        const time = this.#timeAt(x);
        const next = firstIndex(own, ({ end }) => end >= time);
        const near = [own[next], own[next - 1]].find((step) =>
            step && this.#xOf(step.start) <= x + 4 && this.#xOf(step.end) >= x - 4);
        const { steps } = this.trace;
        return near ?? steps[Math.min(firstIndex(steps, ({ end }) => end >= time), steps.length - 1)];
    }

    /** @param {(index: number) => void} onChoose */
    #listen(onChoose) {
        const { canvas } = this;
        /** @type {{x: number, from: number, moved: boolean} | undefined} */
        let drag;
        canvas.addEventListener("pointerdown", (event) => {
            drag = { x: event.offsetX, from: this.#from, moved: false };
            canvas.setPointerCapture(event.pointerId);
        });
        canvas.addEventListener("pointermove", (event) => {
            const step = this.#stepAt(event);
            canvas.title = `${step.name} · ${formatDuration(durationOf(step))}`;
            if (!drag) return;
            drag.moved ||= Math.abs(event.offsetX - drag.x) > 3;
            const shift = this.#timeAt(event.offsetX) - this.#timeAt(drag.x);
            if (drag.moved) this.#view(drag.from - shift, this.#span);
        });
        canvas.addEventListener("pointerup", (event) => {
            if (drag && !drag.moved) onChoose(this.#stepAt(event).index);
        });
        canvas.addEventListener("lostpointercapture", () => (drag = undefined));
        canvas.addEventListener("wheel", (event) => {
            const [from, span] = [this.#from, this.#span];
            this.#view(from + (event.deltaX * span) / this.#width, span);
            this.zoom(Math.exp(-event.deltaY / 300), this.#timeAt(event.offsetX));
            // Once the whole trace is in view, the wheel scrolls the page again.
            if (from !== this.#from || span !== this.#span) event.preventDefault();
        }, { passive: false });
    }

    // ---- Drawing ----

    /**
     * @param {string} colour The name of one of the style sheet's.
     * @param {number} opacity
     */
    #use(colour, opacity = 1) {
        this.context.fillStyle = this.style.getPropertyValue(`--${colour}`);
        this.context.globalAlpha = opacity;
    }

    /**
     * Returns the left edge and the width of a stretch of time, cut to the view.
     * @param {number} start
     * @param {number} end
     */
    #extent(start, end) {
        const left = Math.max(this.#xOf(start), GUTTER - 2);
        return [left, Math.max(Math.min(this.#xOf(end), this.#width) - left, 1.5)];
    }

    /**
     * Visits the items in view, but only one of those that lie within the same pixel.
     * @template T
     * @param {T[]} items
     * @param {(item: T) => number[]} timesOf
     * @param {(item: T, left: number, width: number) => void} visit
     */
    #eachInView(items, timesOf, visit) {
        const after = (/** @type {number} */ time) =>
            firstIndex(items, (item) => timesOf(item)[1] >= time);
        for (let i = after(this.#from); i < items.length; ) {
            const [start, end] = timesOf(items[i]);
            if (start > this.#from + this.#span) return;
            const [left, width] = this.#extent(start, end);
            visit(items[i], left, width);
            i = Math.max(i + 1, after(this.#timeAt(left + 1)));
        }
    }

    #draw() {
        const { canvas, context, rows } = this;
        this.#width = Math.max(canvas.clientWidth, GUTTER + 1);
        canvas.width = this.#width * devicePixelRatio;
        canvas.height = this.height * devicePixelRatio;
        context.scale(devicePixelRatio, devicePixelRatio);
        context.font = `11px ${this.style.fontFamily}`;
        context.textBaseline = "middle";

        const depthTop = AXIS_HEIGHT + rows.length * ROW_HEIGHT;
        this.#use("faint");
        rows.forEach(({ title }, i) => context.fillText(title, 0, AXIS_HEIGHT + (i + 0.5) * ROW_HEIGHT));
        context.fillText("Queued", 0, depthTop + DEPTH_HEIGHT / 2);
        context.rect(GUTTER - 1, 0, this.#width, this.height);
        context.clip();

        this.#drawAxis();
        this.#drawStalls();
        rows.forEach((row, i) => this.#drawRow(row, AXIS_HEIGHT + i * ROW_HEIGHT));
        this.#drawMissedFrames();
        this.#drawDepths(depthTop);
        this.#drawCursor();
    }

    #drawAxis() {
        const least = (this.#span * 100) / (this.#width - GUTTER);
        const decade = 10 ** Math.floor(Math.log10(least));
        const tick = decade * ([1, 2, 5].find((each) => each * decade >= least) ?? 10);
        const [unit, scale] = this.trace.duration >= 1e7 ? ["s", 1e6] : ["ms", 1e3];
        const digits = Math.max(0, -Math.floor(Math.log10(tick / scale) + 1e-9));
        for (let i = Math.ceil(this.#from / tick); i * tick < this.#from + this.#span; i++) {
            const x = Math.round(this.#xOf(i * tick));
            const label = `${((i * tick) / scale).toFixed(digits)} ${unit}`;
            this.#use("line");
            this.context.fillRect(x, 4, 1, this.height);
            this.#use("faint");
            this.#label(label, x, 11, this.#width - x);
        }
    }

    /**
     * Writes text within a box, if it fits.
     * @param {string} text
     * @param {number} left
     * @param {number} middle
     * @param {number} width
     */
    #label(text, left, middle, width) {
        if (width < this.context.measureText(text).width + 8) return;
        this.context.fillText(text, left + 5, middle);
    }

    /**
     * @param {Row} row
     * @param {number} top
     */
    #drawRow({ colour, spans }, top) {
        const isWait = colour === "wait";
        this.#use(colour);
        this.#eachInView(spans, ({ start, end }) => [start, end], ({ name }, left, width) => {
            this.context.fillRect(left, top + (isWait ? 7 : 3), width, ROW_HEIGHT - (isWait ? 14 : 6));
            if (isWait || width < 24) return;
            this.#use("card");
            this.#label(name, left, top + ROW_HEIGHT / 2, width);
            this.#use(colour);
        });
    }

    #drawStalls() {
        const timesOf = (/** @type {Stall} */ { first, last }) => [first.start, last.end];
        this.#eachInView(this.trace.stalls, timesOf, ({ first, last }, left, width) => {
            this.#use("stall", 0.1);
            this.context.fillRect(left, AXIS_HEIGHT, width, this.height);
            this.#use("stall");
            this.context.fillRect(left, AXIS_HEIGHT - 2, width, 2);
            const label = `stall · ${formatDuration(last.end - first.start)}`;
            this.#label(label, left, AXIS_HEIGHT + ROW_HEIGHT / 2, width);
        });
    }

    #drawMissedFrames() {
        const { missedFrames, settings: { framePeriod } } = this.trace;
        const top = AXIS_HEIGHT + this.rows.findIndex(({ colour }) => colour === "frame") * ROW_HEIGHT;
        const timesOf = (/** @type {{start: number, count: number}} */ { start, count }) =>
            [start, start + count * framePeriod];
        this.#eachInView(missedFrames, timesOf, ({ count }, left, width) => {
            this.#use("stall", 0.18);
            this.context.fillRect(left, top + 3, width, ROW_HEIGHT - 6);
            this.#use("stall");
            this.context.fillRect(left, top + 3, 1.5, ROW_HEIGHT - 6);
            this.#label(`${formatCount(count, "frame")} missed`, left, top + ROW_HEIGHT / 2, width);
        });
    }

    /** @param {number} top */
    #drawDepths(top) {
        const { steps } = this.trace;
        let next = firstIndex(steps, ({ end }) => end >= this.#from);
        this.#use("task", 0.45);
        for (let x = GUTTER; x < this.#width; x++) {
            let depth = this.depths[next - 1] ?? 0;
            for (const until = this.#timeAt(x + 1); steps[next]?.end < until; next++) {
                depth = Math.max(depth, this.depths[next]);
            }
            const height = depth > 0 ? 2 + (depth / this.deepest) * (DEPTH_HEIGHT - 6) : 0;
            this.context.fillRect(x, top + DEPTH_HEIGHT - height, 1, height);
        }
        this.#use("line");
        this.context.fillRect(GUTTER, top + DEPTH_HEIGHT - 1, this.#width, 1);
    }

    #drawCursor() {
        if (!this.#current) return;
        const { start, end } = this.#current;
        if (end < this.#from) return;
        const [left, width] = this.#extent(start, end);
        this.#use("ink", 0.08);
        this.context.fillRect(left, AXIS_HEIGHT - 2, width, this.height);
        this.#use("ink");
        this.context.fillRect(left - 1, AXIS_HEIGHT - 4, 1.5, this.height);
        this.context.fillRect(left - 1, AXIS_HEIGHT - 4, width + 1, 2);
    }
}
