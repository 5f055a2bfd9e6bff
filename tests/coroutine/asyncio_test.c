/* Seeded random programs of coroutines run in asyncio's order. */
#include "support/futures.h"
#include "support/peer.h"

enum { PROGRAMS = 60, ROUTINES = 24, MOST_STEPS = 6, SLEEPS = 26 };

enum action { YIELD, SLEEP, SPAWN, AWAIT, GATHER, ACTIONS };

struct step {
    enum action action;
    int operand; /* microseconds, or a routine; GATHER starts that one and the next */
};

static struct routine {
    struct step steps[MOST_STEPS];
    int count;
    loop_future future;
} routines[ROUTINES];

static FILE *history;

/* An event loop in virtual time, which stops when it has nothing to wait for. */
static const char prelude[] =
    "import asyncio, selectors\n"
    "from asyncio import create_task, gather, sleep\n"
    "class Clock(selectors.SelectSelector):\n"
    "    now = 0.0\n"
    "    def select(self, timeout):\n"
    "        if timeout is None: asyncio.get_running_loop().stop()\n"
    "        else: self.now += timeout\n"
    "        return []\n"
    "def run(first):\n"
    "    clock = Clock()\n"
    "    loop = asyncio.SelectorEventLoop(clock)\n"
    "    loop.time = lambda: clock.now\n"
    "    loop.create_task(first)\n"
    "    loop.run_forever()\n"
    "    loop.close()\n"
    "def log(step):\n"
    "    print(step, 'at', round(asyncio.get_running_loop().time() * 1e6))\n";

/* asyncio leaves the order of equal deadlines open. Each sleep lasts a different power of two, so
 * no two deadlines are equal. Returns the number of routines. */
static int generate(struct rng *rng) {
    int made = 1, sleeps = 0;
    for (struct routine *routine = routines; routine < routines + made; routine++) {
        int unawaited[MOST_STEPS], spawned = 0;
        routine->count = 0;
        for (int i = 0; i < MOST_STEPS; i++) {
            struct step step = {(enum action)rng_below(rng, ACTIONS), made};
            if (step.action == SLEEP && sleeps < SLEEPS)
                step.operand = 1 << (sleeps++ * 7 % SLEEPS);
            else if (step.action == SPAWN && made < ROUTINES)
                unawaited[spawned++] = made++;
            else if (step.action == AWAIT && spawned > 0)
                step.operand = unawaited[--spawned];
            else if (step.action == GATHER && made + 2 <= ROUTINES)
                made += 2;
            else if (step.action != YIELD)
                continue;
            routine->steps[routine->count++] = step;
        }
    }
    return made;
}

static void translate_step(FILE *script, struct step step) {
    const int n = step.operand;
    switch (step.action) {
    case YIELD:
        fputs("await sleep(0)", script);
        break;
    case SLEEP:
        fprintf(script, "await sleep(%d / 1e6)", n);
        break;
    case SPAWN:
        fprintf(script, "t%d = create_task(r%d())", n, n);
        break;
    case AWAIT:
        fprintf(script, "await t%d", n);
        break;
    default:
        fprintf(script, "await gather(r%d(), r%d())", n, n + 1);
    }
}

static void translate(FILE *script, int count) {
    for (int i = 0; i < count; i++) {
        fprintf(script, "async def r%d():\n    log('r%d.0')\n", i, i);
        for (int j = 0; j < routines[i].count; j++) {
            fputs("    ", script);
            translate_step(script, routines[i].steps[j]);
            fprintf(script, "; log('r%d.%d')\n", i, j + 1);
        }
    }
    fputs("run(r0())\n", script);
}

static loop_coroutine_fn perform;

static loop_future start(loop_t *loop, int routine) {
    return loop_spawn(loop, perform, &routines[routine]);
}

/* asyncio's gather takes one more trip through the task queue than loop_all. */
static int64_t gather(loop_t *loop, int first) {
    loop_future both[2];
    for (int i = 0; i < 2; i++) both[i] = start(loop, first + i);
    assert_ok(loop_await(loop, loop_all(loop, both, 2, NULL)));
    return loop_await(loop, loop_yield(loop));
}

static int64_t perform_step(loop_t *loop, struct step step) {
    const int n = step.operand;
    switch (step.action) {
    case YIELD:
        return loop_await(loop, loop_yield(loop));
    case SLEEP:
        return loop_await(loop, loop_sleep(loop, n * LOOP_US));
    case SPAWN:
        return (routines[n].future = start(loop, n)).id;
    case AWAIT:
        return loop_await(loop, routines[n].future);
    default:
        return gather(loop, n);
    }
}

static int64_t perform(loop_t *loop, void *arg) {
    const struct routine *routine = arg;
    for (int i = 0;; i++) {
        fprintf(history, "r%d.%d at %d\n", (int)(routine - routines), i,
                (int)(loop_now(loop) / LOOP_US));
        if (i == routine->count) return 0;
        assert_ok(perform_step(loop, routine->steps[i]));
    }
}

static void coroutines_run_in_the_same_order_as_on_asyncio(void **state) {
    struct rng rng = rng_for_test();
    FILE *script = scratch_file();
    history = scratch_file();
    fputs(prelude, script);
    for (int i = 0; i < PROGRAMS; i++) {
        translate(script, generate(&rng));
        *state = new_test_loop((loop_options){.virtual_time = true});
        assert_settles_with(*state, start(*state, 0), 0);
        free_test_loop(state);
    }
    assert_peer_agrees("python3", script, history);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOOPLESS_TEST(coroutines_run_in_the_same_order_as_on_asyncio),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
