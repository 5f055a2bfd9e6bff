/* The reference model of the core's ordering rules. */
#include "model.h"

struct item items[MOST_ITEMS];

static struct model {
    int last_id, armings;
    loop_ns now, frame_period;
    loop_id self;
    bool running, stopping, budget_spent;
    bool frame_ended_run; /* so one other callback goes ahead of the next */
    int turns_cut_short;
} model;

loop_t *model_reset(loop_ns frame_period) {
    model = (struct model){.frame_period = frame_period};
    return NULL;
}

/* ---- Items ---- */

loop_id add(struct item item) {
    item.alive = true;
    item.armed = ++model.armings;
    items[assert_at_most(++model.last_id, MOST_ITEMS - 1)] = item;
    return model.last_id;
}

struct item *find(loop_id id) {
    return items[id].alive ? &items[id] : NULL;
}

/* The live item of a kind that comes first: by deadline, and then by when it was armed. */
static struct item *first(enum kind kind, bool only_due) {
    struct item *best = NULL;
    for (struct item *item = items; item <= &items[model.last_id]; item++) {
        if (!item->alive || item->kind != kind || (only_due && !item->due)) continue;
        if (!best || item->deadline < best->deadline ||
            (item->deadline == best->deadline && item->armed < best->armed))
            best = item;
    }
    return best;
}

static void mark_due(enum kind kind) {
    for (struct item *item = items; item <= &items[model.last_id]; item++) {
        if (!item->alive || item->kind != kind) continue;
        if (kind == WATCHER)
            item->due |= !item->paused && is_readable(item->fd);
        else
            item->due = item->deadline <= model.now;
    }
}

static bool has_work(void) {
    for (const struct item *item = items; item <= &items[model.last_id]; item++) {
        bool is_hook = item->kind == BEFORE_WAIT || item->kind == AFTER_WAIT;
        if (item->alive && !is_hook && !item->exempt && !item->paused) return true;
    }
    return false;
}

static void arm(struct item *timer, loop_ns deadline) {
    timer->deadline = deadline;
    timer->armed = ++model.armings;
    timer->due = false;
}

static void call(struct item *item) {
    item->due = false;
    if (item->period)
        arm(item, model.now + item->period - (model.now - item->deadline) % item->period);
    int armed = item->armed;

    if (item->kind != TASK && item->kind != MICROTASK) model.self = item - items;
    if (item->kind == WATCHER)
        item->fd_fn(NULL, item->fd, LOOP_READ, item->arg);
    else
        item->fn(NULL, item->arg);
    model.self = 0;

    bool is_hook = item->kind == BEFORE_WAIT || item->kind == AFTER_WAIT;
    if (!is_hook && item->kind != WATCHER && !item->period && item->armed == armed)
        item->alive = false;
    if (!item->alive && item->release) item->release(item->arg);
    if (model.budget_spent && !is_hook) model.stopping = true;
}

/* ---- The turn. Each part returns false if the run must end. ---- */

static bool run_microtasks(void) {
    for (struct item *item; !model.stopping && (item = first(MICROTASK, false));) call(item);
    return !model.stopping;
}

static bool run_hooks(enum kind kind, bool despite_stop) {
    mark_due(kind);
    for (struct item *hook; (hook = first(kind, true));) {
        call(hook);
        if (!run_microtasks() && !despite_stop) return false;
    }
    return true;
}

static bool run_frame(void) {
    if (!first(FRAME, true)) mark_due(FRAME);
    for (struct item *request; (request = first(FRAME, true));) {
        call(request);
        if (run_microtasks()) continue;
        model.frame_ended_run = !first(FRAME, true);
        return false;
    }
    return true;
}

static struct item *next_callback(void) {
    struct item *item = first(TASK, true);
    if (!item) item = first(WATCHER, true);
    return item ? item : first(TIMER, true);
}

static bool run_callbacks(void) {
    if (!first(FRAME, false)) model.frame_ended_run = false;
    if (!model.frame_ended_run && !run_frame()) return false;
    for (struct item *item; (item = next_callback());) {
        call(item);
        model.frame_ended_run = false;
        if (!run_microtasks() || !run_frame()) return false;
    }
    model.turns_cut_short = 0;
    return true;
}

static loop_ns next_deadline(void) {
    const struct item *timer = first(TIMER, false), *frame = first(FRAME, false);
    loop_ns next = timer ? timer->deadline : LOOP_FOREVER;
    return frame && frame->deadline < next ? frame->deadline : next;
}

/* Returns whether anything is ready. */
static bool wait_for(loop_ns max_wait) {
    for (struct item *post; (post = first(POST, false));) {
        post->kind = TASK;
        arm(post, 0);
    }
    mark_due(TASK);
    mark_due(WATCHER);
    loop_ns gap = next_deadline() - model.now;
    if (has_work() && !first(TASK, true) && !first(WATCHER, true) && gap > 0)
        model.now += gap < max_wait ? gap : max_wait;
    mark_due(TIMER);
    if (!next_callback()) model.frame_ended_run = false;
    return next_callback() || next_deadline() <= model.now;
}

static bool finish_turn(void) {
    model.turns_cut_short++;
    return run_hooks(AFTER_WAIT, false) && run_callbacks();
}

static bool begin_run(void) {
    model.running = true;
    return run_microtasks() && (model.turns_cut_short < MOST_TURNS_CUT_SHORT || run_callbacks());
}

static int end_run(void) {
    model.running = model.stopping = model.budget_spent = false;
    return has_work();
}

/* ---- The calls ---- */

static int model_run(loop_t *loop) {
    (void)loop;
    for (bool go_on = begin_run(); go_on && run_hooks(BEFORE_WAIT, false) && has_work();
         go_on = finish_turn())
        wait_for(LOOP_FOREVER);
    return end_run();
}

static int model_run_once(loop_t *loop, loop_ns max_wait) {
    (void)loop;
    if (first(MICROTASK, false) || model.turns_cut_short >= MOST_TURNS_CUT_SHORT) max_wait = 0;
    if (begin_run() && run_hooks(BEFORE_WAIT, false)) {
        wait_for(max_wait);
        finish_turn();
    }
    run_hooks(BEFORE_WAIT, true);
    return end_run();
}

static int model_run_for(loop_t *loop, loop_ns budget) {
    (void)loop;
    model.budget_spent = budget == 0;
    for (bool go_on = begin_run(); go_on && run_hooks(BEFORE_WAIT, false);) {
        bool ready = wait_for(0);
        go_on = finish_turn() && ready;
    }
    run_hooks(BEFORE_WAIT, true);
    return end_run();
}

static int model_stop(loop_t *loop) {
    (void)loop;
    model.stopping = model.running;
    return 0;
}

int model_task(loop_t *loop, loop_fn *fn, void *arg) {
    (void)loop;
    add((struct item){.kind = TASK, .fn = fn, .arg = arg});
    return 0;
}

int model_microtask(loop_t *loop, loop_fn *fn, void *arg) {
    (void)loop;
    add((struct item){.kind = MICROTASK, .fn = fn, .arg = arg});
    return 0;
}

static int model_post(loop_t *loop, loop_fn *fn, void *arg) {
    (void)loop;
    add((struct item){.kind = POST, .fn = fn, .arg = arg});
    return 0;
}

static loop_ns model_now(loop_t *loop) {
    (void)loop;
    return model.now;
}

static loop_id model_at(loop_t *loop, loop_ns when, loop_fn *fn, void *arg) {
    (void)loop;
    return add((struct item){.kind = TIMER, .deadline = when, .fn = fn, .arg = arg});
}

loop_id model_after(loop_t *loop, loop_ns delay, loop_fn *fn, void *arg) {
    return model_at(loop, model.now + delay, fn, arg);
}

static loop_id model_every(loop_t *loop, loop_ns period, loop_fn *fn, void *arg) {
    loop_id id = model_after(loop, period, fn, arg);
    items[id].period = period;
    return id;
}

static int model_reschedule(loop_t *loop, loop_id id, loop_ns delay) {
    (void)loop;
    struct item *timer = find(id);
    if (!timer) return -LOOP_EBADID;
    if (timer->kind != TIMER) return -LOOP_EKIND;
    arm(timer, model.now + delay);
    return 0;
}

static loop_id model_frame(loop_t *loop, loop_fn *fn, void *arg) {
    (void)loop;
    loop_ns deadline = (model.now / model.frame_period + 1) * model.frame_period;
    return add((struct item){.kind = FRAME, .deadline = deadline, .fn = fn, .arg = arg});
}

static loop_id model_watch(loop_t *loop, int fd, unsigned events, loop_fd_fn *fn, void *arg) {
    (void)loop;
    return add(
        (struct item){.kind = WATCHER, .fd = fd, .paused = !events, .fd_fn = fn, .arg = arg});
}

static int model_rewatch(loop_t *loop, loop_id id, unsigned events) {
    (void)loop;
    struct item *watcher = find(id);
    if (!watcher) return -LOOP_EBADID;
    if (watcher->kind != WATCHER) return -LOOP_EKIND;
    watcher->paused = !events;
    if (watcher->paused) watcher->due = false;
    return 0;
}

static loop_id model_before_wait(loop_t *loop, loop_fn *fn, void *arg) {
    (void)loop;
    return add((struct item){.kind = BEFORE_WAIT, .fn = fn, .arg = arg});
}

static loop_id model_after_wait(loop_t *loop, loop_fn *fn, void *arg) {
    (void)loop;
    return add((struct item){.kind = AFTER_WAIT, .fn = fn, .arg = arg});
}

static int model_cancel(loop_t *loop, loop_id id) {
    (void)loop;
    struct item *item = find(id);
    if (!item) return -LOOP_EBADID;
    if (item->kind == FUTURE) return -LOOP_EKIND;
    item->alive = false;
    if (item->release && id != model.self) item->release(item->arg);
    return 0;
}

static int model_keep_alive(loop_t *loop, loop_id id, bool keep) {
    (void)loop;
    if (!find(id)) return -LOOP_EBADID;
    items[id].exempt = !keep;
    return 0;
}

static int model_on_end(loop_t *loop, loop_id id, void (*release)(void *arg)) {
    (void)loop;
    if (!find(id)) return -LOOP_EBADID;
    if (items[id].kind == FUTURE) return -LOOP_EKIND;
    items[id].release = release;
    return 0;
}

static loop_id model_self(const loop_t *loop) {
    (void)loop;
    return model.self;
}

const struct api model_api = {
    .run = model_run,
    .run_once = model_run_once,
    .run_for = model_run_for,
    .request_stop = model_stop,
    .task = model_task,
    .microtask = model_microtask,
    .post = model_post,
    .now = model_now,
    .at = model_at,
    .after = model_after,
    .every = model_every,
    .reschedule = model_reschedule,
    .frame = model_frame,
    .watch = model_watch,
    .rewatch = model_rewatch,
    .before_wait = model_before_wait,
    .after_wait = model_after_wait,
    .cancel = model_cancel,
    .keep_alive = model_keep_alive,
    .on_end = model_on_end,
    .self = model_self,
};
