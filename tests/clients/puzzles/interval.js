// An interval's microtasks run before its next tick, and can end it.
let ticks = 0;
const interval = setInterval(async word => {
    console.log(word, ++ticks);
    await null;
    console.log("after", word, ticks);
    if (ticks < 3) return;
    clearInterval(interval);
    setTimeout(() => console.log("ticks", ticks), 10);
}, 2, "tick");
