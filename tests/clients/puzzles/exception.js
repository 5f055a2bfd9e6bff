// An exception in a timer ends the program, with other timers still due.
setTimeout(() => {
    console.log("throwing");
    throw new Error("thrown");
});
setTimeout(() => console.log("never"));
