/* Seeded random programs must have the same history on the library as on the model.
 *
 * LOOP_TEST_SEED is the first program's seed, and LOOP_TEST_PROGRAMS says how many to run. */
#include "support/support.h"

#include "future_model.h"

enum { FUEL = 150, MOST_LABELS = 2 * FUEL, MOST_EVENTS = 20000, EVENTS_SHOWN = 40 };

static loop_sender *sender; /* made by a program's first post */

static int library_post(loop_t *loop, loop_fn *fn, void *arg) {
    if (!sender) sender = loop_sender_new(loop, false);
    return loop_post(sender, fn, arg);
}

static const struct future_api library_futures = {
    .promise = loop_promise,
    .sleep = loop_sleep,
    .yield = loop_yield,
    .timeout = loop_timeout,
    .then = loop_then,
    .settle = loop_settle,
    .interrupt = loop_interrupt,
};

static const struct api library = {
    .run = loop_run,
    .run_once = loop_run_once,
    .run_for = loop_run_for,
    .request_stop = loop_stop,
    .task = loop_task,
    .microtask = loop_microtask,
    .post = library_post,
    .now = loop_now,
    .at = loop_at,
    .after = loop_after,
    .every = loop_every,
    .reschedule = loop_reschedule,
    .frame = loop_frame,
    .watch = loop_watch,
    .rewatch = loop_rewatch,
    .before_wait = loop_before_wait,
    .after_wait = loop_after_wait,
    .cancel = loop_cancel,
    .keep_alive = loop_keep_alive,
    .on_end = loop_on_end,
    .self = loop_self,
};

struct history {
    struct event {
        const char *what;
        int label;
        int64_t value;
    } events[MOST_EVENTS];
    int count;
};

/* A program draws each step from its generator, so equal histories make equal programs. */
static struct program {
    const struct api *api;
    const struct future_api *future_api;
    struct history *history; /* NULL once it is over, and loop_free is running what is left */
    struct rng rng;
    int fuel; /* for steps and callbacks; once it is spent, each callback ends its object */
    loop_ns time_unit;
    uint64_t stop_odds;
    int future_share; /* of its steps, in quarters */
    bool posts;

    /* Everything that is queued or made has a label. Its argument is the address of its id here. */
    loop_id ids[MOST_LABELS];
    int labels;

    /* The labels of the futures, after a 0. */
    int futures[MOST_LABELS];
    int future_count;

    /* There is one watcher at a time, since the order among several is not promised. */
    struct pair pipe;
    bool pipe_is_full;
    int watcher;
} program;

static void record(const char *what, int label, int64_t value) {
    assert_at_most(program.history->count, MOST_EVENTS - 1);
    program.history->events[program.history->count++] = (struct event){what, label, value};
}

static int below(int bound) {
    return (int)rng_below(&program.rng, (uint64_t)bound);
}

/* Few values, so that deadlines often tie. */
static loop_ns random_delay(void) {
    return program.time_unit * below(below(4) ? 4 : 40);
}

static int label_of(const void *arg) {
    return (int)((const loop_id *)arg - program.ids);
}

static void take_steps(loop_t *loop, int most, int running);

static void on_call(loop_t *loop, void *arg) {
    int label = label_of(arg);
    record("  called at", label, program.api->now(loop));
    assert_int_equal(program.api->self(loop), program.ids[label]);
    if (program.fuel-- > 0)
        take_steps(loop, 3, label);
    else
        program.api->cancel(loop, program.ids[label]);
}

static void on_ready(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)fd;
    record("  ready for", label_of(arg), events);
    on_call(loop, arg);
}

static void on_result(loop_t *loop, int64_t result, void *arg) {
    if (!program.history) return;
    record("  result for", label_of(arg), result);
    on_call(loop, arg);
}

static void on_interrupt(loop_t *loop, void *arg) {
    if (!program.history) return;
    record("  interrupted", label_of(arg), program.api->self(loop));
    take_steps(loop, 3, label_of(arg));
}

static void ignore_error(loop_t *loop, int64_t error, const char *source, void *arg) {}

static void on_release(void *arg) {
    record("  released", label_of(arg), 0);
}

static void made(const char *what, int64_t value, loop_id id) {
    record(what, program.labels, value);
    program.ids[program.labels++] = assert_ok(id);
}

static void add_something(loop_t *loop) {
    const struct api *api = program.api;
    void *arg = &program.ids[program.labels];
    loop_ns delay = random_delay();
    loop_ns when = api->now(loop) + delay - program.time_unit;
    int choice = below(32);
    if (choice < 3 && program.posts)
        made("post", 0, api->post(loop, on_call, arg));
    else if (choice < 7)
        made("task", 0, api->task(loop, on_call, arg));
    else if (choice < 12)
        made("microtask", 0, api->microtask(loop, on_call, arg));
    else if (choice < 18)
        made("after", delay, api->after(loop, delay, on_call, arg));
    else if (choice < 22)
        made("at", when, api->at(loop, when, on_call, arg));
    else if (choice < 24)
        made("every", delay + program.time_unit,
             api->every(loop, delay + program.time_unit, on_call, arg));
    else if (choice < 28)
        made("frame", 0, api->frame(loop, on_call, arg));
    else if (choice < 29)
        made("before_wait", 0, api->before_wait(loop, on_call, arg));
    else if (choice < 30)
        made("after_wait", 0, api->after_wait(loop, on_call, arg));
    else {
        record("cancel", program.watcher, api->cancel(loop, program.ids[program.watcher]));
        program.watcher = program.labels;
        made("watch", 0, api->watch(loop, program.pipe.reader, LOOP_READ, on_ready, arg));
    }
}

/* The target may be stale or of the wrong kind, and the results must agree then too. */
static void change_something(loop_t *loop, int label) {
    const struct api *api = program.api;
    loop_id id = program.ids[label];
    int choice = below(12);
    if (choice < 3)
        record("cancel", label, api->cancel(loop, id));
    else if (choice < 7)
        record("reschedule", label, api->reschedule(loop, id, random_delay()));
    else if (choice < 8)
        record("exempt", label, api->keep_alive(loop, id, false));
    else if (choice < 9)
        record("keep alive", label, api->keep_alive(loop, id, true));
    else if (choice < 10)
        record("on_end", label, api->on_end(loop, id, on_release));
    else if (choice < 11)
        record("pause", label, api->rewatch(loop, id, 0));
    else
        record("resume", label, api->rewatch(loop, id, LOOP_READ));
}

static void made_future(const char *what, int64_t value, loop_future future) {
    program.futures[program.future_count++] = program.labels;
    made(what, value, future.id);
}

static void add_future_somehow(loop_t *loop) {
    const struct future_api *api = program.future_api;
    loop_ns delay = random_delay();
    int choice = below(8);
    if (choice < 2)
        made_future("promise", 0, api->promise(loop, NULL, NULL));
    else if (choice < 4)
        made_future("promise with handler", 0,
                    api->promise(loop, on_interrupt, &program.ids[program.labels]));
    else if (choice < 7)
        made_future("sleep", delay, api->sleep(loop, delay));
    else
        made_future("yield", 0, api->yield(loop));
}

static void add_timeout(loop_t *loop, int label) {
    loop_ns limit = random_delay();
    loop_id id = program.ids[label];
    loop_future outer = program.future_api->timeout(loop, (loop_future){id}, limit);
    record("timeout on", label, outer.id < 0 ? outer.id : outer.id != id);
    if (outer.id > 0) made_future("timeout", limit, outer);
}

/* The target may be stale, taken or no future at all. */
static void use_future(loop_t *loop, int label) {
    static const int64_t results[] = {0, 7, -EIO, -ECANCELED};
    const struct future_api *api = program.future_api;
    loop_future future = {program.ids[label]};
    int choice = below(10);
    if (choice < 4) {
        record("then", label, api->then(loop, future, on_result, &program.ids[program.labels]));
        made("consumer", 0, 0);
    } else if (choice < 6) {
        add_timeout(loop, label);
    } else if (choice < 8) {
        record("settle", label, api->settle(loop, future, results[below(COUNT_OF(results))]));
    } else {
        record("interrupt", label, api->interrupt(loop, future));
    }
}

static void take_future_step(loop_t *loop, int running) {
    int choice = below(12);
    if (choice < 3)
        add_future_somehow(loop);
    else if (choice < 11)
        use_future(loop,
                   program.futures[program.future_count - 1 - below(program.future_count) % 3]);
    else
        use_future(loop, running);
}

static void toggle_pipe(void) {
    program.pipe_is_full = !program.pipe_is_full;
    record("pipe holds", 0, program.pipe_is_full);
    if (program.pipe_is_full)
        put_byte(program.pipe.writer);
    else
        take_byte(program.pipe.reader);
}

static void take_steps(loop_t *loop, int most, int running) {
    for (int steps = below(most + 1); steps > 0 && program.fuel-- > 0; steps--) {
        int choice = below(20);
        if (below(4) < program.future_share)
            take_future_step(loop, running);
        else if (choice < 11)
            add_something(loop);
        else if (choice < 16)
            change_something(loop, program.labels - 1 - below(program.labels) % 12);
        else if (choice < 18)
            change_something(loop, running);
        else if (choice < 19)
            change_something(loop, program.watcher);
        else
            toggle_pipe();
    }
    if (rng_one_in(&program.rng, program.stop_odds)) {
        record("stop", running, 0);
        program.api->request_stop(loop);
    }
}

static void on_patience_spent(loop_t *loop, void *arg) {
    (void)arg;
    record("  patience spent at", 0, program.api->now(loop));
    program.api->request_stop(loop);
}

/* An idle watcher alone would have the loop wait for ever, so a timer that does not keep the loop
 * alive stands by.
 */
static void run_somehow(loop_t *loop) {
    const struct api *api = program.api;
    loop_id patience = api->after(loop, 1000 * program.time_unit, on_patience_spent, NULL);
    assert_ok(api->keep_alive(loop, patience, false));
    int choice = below(8);
    record("run in way", 0, choice);
    if (choice < 3)
        record("run gave", 0, api->run(loop));
    else if (choice < 6)
        record("run_once gave", 0, api->run_once(loop, choice < 5 ? random_delay() : LOOP_FOREVER));
    else
        record("run_for gave", 0, api->run_for(loop, choice < 7 ? 0 : LOOP_FOREVER));
    record("time is", 0, api->now(loop));
    api->cancel(loop, patience);
}

static void free_library(loop_t *loop) {
    assert_ok(loop_on_error(loop, ignore_error, NULL));
    assert_int_equal(loop_free(loop), 0);
    loop_sender_free(sender);
    sender = NULL;
}

static void play(const struct api *api, uint64_t seed, struct pair pipe, struct history *history) {
    program = (struct program){.api = api,
                               .history = history,
                               .rng = {seed},
                               .fuel = FUEL,
                               .labels = 1,
                               .future_count = 1,
                               .pipe = pipe};
    program.future_api = api == &library ? &library_futures : &model_future_api;
    program.future_share = below(4);
    program.posts = below(4) == 0;
    program.time_unit = 1 + below(1 << below(31));
    program.stop_odds = UINT64_C(1) << below(7);
    history->count = 0;

    loop_options options = {.virtual_time = true,
                            .frame_period = program.time_unit * (1 + below(5))};
    loop_t *loop = api == &library ? new_test_loop(options) : model_reset(options.frame_period);
    for (int runs_after_fuel = 0; runs_after_fuel < 3; runs_after_fuel += program.fuel-- <= 0) {
        take_steps(loop, 6, 0);
        run_somehow(loop);
    }
    for (int label = 0; label < program.labels; label++)
        record("cancel", label, api->cancel(loop, program.ids[label]));
    program.history = NULL;
    if (api == &library) free_library(loop);
    if (program.pipe_is_full) take_byte(pipe.reader);
}

static bool agree_on(const struct history *a, const struct history *b, int index) {
    const struct event *left = &a->events[index], *right = &b->events[index];
    return index < a->count && index < b->count && left->what == right->what &&
           left->label == right->label && left->value == right->value;
}

static void show(const char *whose, const struct history *history, int index) {
    if (index >= history->count) return;
    const struct event *event = &history->events[index];
    print_error("%-8s #%-3d %s %lld\n", whose, event->label, event->what, (long long)event->value);
}

static void assert_same(const struct history *expected, const struct history *actual) {
    int agreed = 0;
    while (agree_on(expected, actual, agreed)) agreed++;
    if (agreed == expected->count && agreed == actual->count) return;

    for (int i = agreed > EVENTS_SHOWN ? agreed - EVENTS_SHOWN : 0; i < agreed; i++)
        show("both", expected, i);
    show("model", expected, agreed);
    show("library", actual, agreed);
    fail();
}

static uint64_t seed_in_play;

static void random_programs_have_the_same_history_as_the_model(void **state) {
    (void)state;
    static struct history expected, actual;
    struct pair pipe = open_pipe();
    seed_in_play = rng_for_test().state;
    uint64_t programs = number_from_environment("LOOP_TEST_PROGRAMS", (uint64_t)scaled(3000));
    for (; programs > 0; programs--, seed_in_play++) {
        play(&model_api, seed_in_play, pipe, &expected);
        play(&library, seed_in_play, pipe, &actual);
        assert_same(&expected, &actual);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOOPLESS_TEST(random_programs_have_the_same_history_as_the_model),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    if (failures)
        print_error("To replay: LOOP_TEST_SEED=%llu LOOP_TEST_PROGRAMS=1\n",
                    (unsigned long long)seed_in_play);
    return failures;
}
