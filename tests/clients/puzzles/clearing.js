// A timer can be cleared when it is already due, from a microtask, by itself, twice, or too late.
const first = setTimeout(() => {
    console.log("first");
    clearTimeout(first);
    clearTimeout(second);
    queueMicrotask(() => clearInterval(third));
});
const second = setTimeout(() => console.log("second"));
const third = setTimeout(() => console.log("third"));
setTimeout(() => {
    setTimeout(() => console.log("a new timer outlives the clearing of old ones"));
    for (const stale of [first, second, third, undefined, null, {}]) clearTimeout(stale);
});
clearTimeout(setTimeout(() => console.log("never"), 1e9));
