/* A seeded random program of tasks, microtasks, timers and promises runs in Node's order. */
#include "support/futures.h"
#include "support/peer.h"

enum { CALLBACKS = 6000, ROOTS = 30, PROMISES = 1500, MOST_STEPS = 4 };

/* Each step but SETTLE has a callback of its own. */
enum action { TASK, MICROTASK, TIMER, SLEEP, THEN, SETTLE, ACTIONS };

struct step {
    enum action action;
    int callback;
    int operand; /* a delay or a promise */
};

static struct callback {
    struct step steps[MOST_STEPS];
    int count;
} callbacks[CALLBACKS];

static loop_future promises[PROMISES];
static FILE *history;

/* Node's timers race its other queues on a busy machine. So they are held until it is idle, and
 * those with the first deadline are then armed together and left to fall due. Node decides the
 * order among them and everything that they queue. */
static const char prelude[] =
    "const history = [], promises = [], settle = [];\n"
    "let now = 0, held = [];\n"
    "const timer = (delay, fn) => held.push({when: now + delay, fn});\n"
    "const sleep = delay => new Promise(resolve => timer(delay, resolve));\n"
    "const promise = i => promises[i] ||= new Promise(resolve => settle[i] = resolve);\n"
    "process.on('exit', () => require('fs').writeFileSync(1, history.join('\\n') + '\\n'));\n"
    "process.on('beforeExit', () => {\n"
    "    if (held.length === 0) return;\n"
    "    now = Math.min(...held.map(t => t.when));\n"
    "    for (const t of held) if (t.when === now) setTimeout(t.fn, 1);\n"
    "    held = held.filter(t => t.when !== now);\n"
    "    for (const end = performance.now() + 3; performance.now() < end;);\n"
    "});\n";

static void generate(struct rng *rng) {
    int made = ROOTS, thens = 0;
    for (struct callback *parent = callbacks; parent < callbacks + made; parent++) {
        const int count = (int)rng_below(rng, MOST_STEPS + 1);
        while (parent->count < count && made < CALLBACKS && thens < PROMISES) {
            struct step step = {(enum action)rng_below(rng, ACTIONS), made,
                                1 + (int)rng_below(rng, 3)};
            if (step.action == THEN) step.operand = thens++;
            if (step.action == SETTLE)
                step.operand = (thens + PROMISES - 8 + (int)rng_below(rng, 16)) % PROMISES;
            made += step.action != SETTLE;
            parent->steps[parent->count++] = step;
        }
    }
}

static void translate_step(FILE *script, struct step step) {
    const int fn = step.callback, n = step.operand;
    switch (step.action) {
    case TASK:
        fprintf(script, " setImmediate(f%d);", fn);
        break;
    case MICROTASK:
        fprintf(script, " queueMicrotask(f%d);", fn);
        break;
    case TIMER:
        fprintf(script, " timer(%d, f%d);", n, fn);
        break;
    case SLEEP:
        fprintf(script, " sleep(%d).then(f%d);", n, fn);
        break;
    case THEN:
        fprintf(script, " promise(%d).then(f%d);", n, fn);
        break;
    default:
        fprintf(script, " promise(%d); settle[%d]();", n, n);
    }
}

static FILE *translate(void) {
    FILE *script = scratch_file();
    fputs(prelude, script);
    for (int i = 0; i < CALLBACKS; i++) {
        fprintf(script, "function f%d() { history.push('f%d at ' + now);", i, i);
        for (int j = 0; j < callbacks[i].count; j++) translate_step(script, callbacks[i].steps[j]);
        fputs(" }\n", script);
    }
    for (int i = 0; i < ROOTS; i++) fprintf(script, "setImmediate(f%d);\n", i);
    return script;
}

static loop_fn perform;

static void perform_then(loop_t *loop, int64_t result, void *callback) {
    if (result == 0) perform(loop, callback);
}

static void perform(loop_t *loop, void *arg) {
    const struct callback *callback = arg;
    fprintf(history, "f%d at %d\n", (int)(callback - callbacks), (int)loop_now(loop));
    for (const struct step *step = callback->steps; step < callback->steps + callback->count;
         step++) {
        struct callback *next = &callbacks[step->callback];
        const int n = step->operand;
        switch (step->action) {
        case TASK:
            assert_ok(loop_task(loop, perform, next));
            break;
        case MICROTASK:
            assert_ok(loop_microtask(loop, perform, next));
            break;
        case TIMER:
            assert_ok(loop_after(loop, n, perform, next));
            break;
        case SLEEP:
            assert_ok(loop_then(loop, loop_sleep(loop, n), perform_then, next));
            break;
        case THEN:
            assert_ok(loop_then(loop, promises[n], perform_then, next));
            break;
        default:
            loop_settle(loop, promises[n], 0);
        }
    }
}

static void callbacks_run_in_the_same_order_as_on_node(void **state) {
    struct rng rng = rng_for_test();
    generate(&rng);
    history = scratch_file();
    for (int i = 0; i < PROMISES; i++) promises[i] = pending(*state);
    for (int i = 0; i < ROOTS; i++) assert_ok(loop_task(*state, perform, &callbacks[i]));
    run_to_end(*state);
    assert_peer_agrees("node", translate(), history);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(callbacks_run_in_the_same_order_as_on_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
