// Shows a long list a page at a time.
"use strict";

/** @template T */
class Pager {
    /** @type {T[]} */
    #items = [];
    #page = 0;

    /**
     * @param {HTMLElement} list
     * @param {HTMLElement} controls
     * @param {number} size Of a page.
     * @param {(item: T) => HTMLElement} render
     */
    constructor(list, controls, size, render) {
        this.list = list;
        this.size = size;
        this.render = render;
        this.range = element("span", "range");
        this.range.setAttribute("aria-live", "polite");

        /** @type {[symbol: string, name: string, distance: number][]} */
        const moves = [["«", "First", -Infinity], ["‹", "Previous", -1], ["›", "Next", 1], ["»", "Last", Infinity]];
        this.buttons = element("span", "buttons", ...moves.map(([symbol, name, distance]) => {
            const button = element("button", name.toLowerCase(), symbol);
            button.setAttribute("aria-label", `${name} page`);
            button.addEventListener("click", () => this.#turnTo(this.#page + distance));
            return button;
        }));
        controls.append(this.range, this.buttons);
    }

    /** @param {T[]} items */
    show(items) {
        this.#items = items;
        this.buttons.hidden = items.length <= this.size;
        this.#turnTo(0);
    }

    /** @param {number} wanted */
    #turnTo(wanted) {
        const count = this.#items.length;
        this.#page = Math.max(Math.min(wanted, Math.ceil(count / this.size) - 1), 0);
        const first = this.#page * this.size;
        const shown = this.#items.slice(first, first + this.size);
        this.list.replaceChildren(...shown.map(this.render));
        this.list.scrollTop = 0;
        const [from, to, all] = [first + 1, first + shown.length, count].map(numberFormat.format);
        this.range.textContent = count > 0 ? `${from}–${to} of ${all}` : "Nothing matches.";
    }
}
