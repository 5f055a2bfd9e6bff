/* Waiting for another thread without sleeping. */
#include "pool/spin.h"

#include "base/clock.h"

/* In nanoseconds. The longest spin outlasts a wake-up, so that two threads can fall into step. */
enum { SLEEP_COST = 4000, LONGEST_SPIN = 20000, MOST_DEBT = 80000 };

/* Where spinning never pays, trying again this seldom wastes 2% of what the sleeps cost. */
enum { SKIPS = 1024 };

static int get(const atomic_int *number) {
    return atomic_load_explicit(number, memory_order_relaxed);
}

static void set(atomic_int *number, int value) {
    if (get(number) != value) atomic_store_explicit(number, value, memory_order_relaxed);
}

bool loop__spin_pays(struct loop__spin *spin) {
    const int skips = get(&spin->skips);
    if (skips > 0) set(&spin->skips, skips - 1);
    return skips <= 0;
}

/* Reading the clock is the pause between two looks. */
void loop__spin_until(struct loop__spin *spin, bool (*ready)(const void *arg), const void *arg) {
    const loop_ns start = loop__monotonic();
    loop_ns spent = 0;
    while (spent < LONGEST_SPIN && !ready(arg)) spent = loop__monotonic() - start;

    const int debt =
        get(&spin->debt) + (spent < LONGEST_SPIN ? (int)spent - SLEEP_COST : LONGEST_SPIN);
    if (debt >= MOST_DEBT) set(&spin->skips, SKIPS);
    set(&spin->debt, debt > 0 && debt < MOST_DEBT ? debt : 0);
}
