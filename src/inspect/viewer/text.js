// Numbers as words, and words as elements. A trace's text reaches the page only as textContent.
"use strict";

const numberFormat = new Intl.NumberFormat("en");

/** @param {number} microseconds */
function formatDuration(microseconds) {
    const size = Math.abs(microseconds);
    if (size < 0.9995) return `${Math.round(microseconds * 1000)} ns`;
    if (size < 999.5) return `${Number(microseconds.toPrecision(3))} µs`;
    if (size < 999500) return `${Number((microseconds / 1e3).toPrecision(3))} ms`;
    const seconds = microseconds / 1e6;
    return `${size < 1e9 ? Number(seconds.toPrecision(3)) : numberFormat.format(Math.round(seconds))} s`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
function plural(count, noun) {
    return count === 1 ? noun : `${noun}s`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
function formatCount(count, noun) {
    return `${numberFormat.format(count)} ${plural(count, noun)}`;
}

/** @param {string} id */
function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(string | Node)} children
 */
function element(tag, className, ...children) {
    const made = document.createElement(tag);
    if (className) made.className = className;
    made.append(...children);
    return made;
}

/**
 * Makes a button that takes the player to a step.
 * @param {Step} step
 * @param {string} className
 * @param {...(string | Node)} children
 */
function linkToStep(step, className, ...children) {
    const link = element("button", className, ...children);
    link.dataset.step = String(step.index);
    return link;
}

/**
 * Returns a test for text that has every word of a query, in any case.
 * @param {string} query
 */
function matcherFor(query) {
    const words = query.toLowerCase().split(/\s+/);
    return (/** @type {string} */ text) => words.every((word) => text.toLowerCase().includes(word));
}
