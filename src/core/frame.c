/* Frames: callbacks on a fixed grid, which go ahead of all others. */
#include "core/core.h"

/* Requests are listed as they were made, which is also by deadline. */
struct request {
    struct loop__object object;
    loop_fn *fn;
    void *arg;
    loop_ns deadline;
    struct loop__link link;
};

static struct request *first_request(const loop_t *loop) {
    return LOOP__CONTAINER_OF(loop->frames.next, struct request, link);
}

static void withdraw(loop_t *loop, struct loop__object *object) {
    loop__list_remove(&((struct request *)object)->link);
    loop__set_active(loop, object, false);
    if (loop__list_empty(&loop->frames)) loop->attention &= ~(unsigned)LOOP__HAS_FRAMES;
}

static void describe(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description) {
    (void)loop;
    const struct request *request = (const struct request *)object;
    description->fn = (loop__any_fn *)request->fn;
    description->deadline = request->deadline;
}

static void *callback_arg(const struct loop__object *object) {
    return ((const struct request *)object)->arg;
}

static const struct loop__kind frame_kind = {.tag = LOOP__FRAME_TAG,
                                             .name = "frame",
                                             .wind_down = withdraw,
                                             .end = withdraw,
                                             .callback_arg = callback_arg,
                                             .describe = describe};

loop_id loop_frame(loop_t *loop, loop_fn *fn, void *arg) {
    const int result = loop__admit(loop, fn != NULL);
    if (result < 0) return result;
    struct request *request = loop__object_new(loop, sizeof *request);
    if (!request) return -ENOMEM;

    const loop_ns now = loop_clock(loop);
    request->fn = fn;
    request->arg = arg;
    request->deadline = loop__deadline(now - now % loop->frame_period, loop->frame_period);
    loop__list_append(&loop->frames, &request->link);
    loop__set_active(loop, &request->object, true);
    loop->attention |= LOOP__HAS_FRAMES;
    loop__due_at(loop, request->deadline);
    return loop__object_publish(loop, &request->object, &frame_kind);
}

loop_ns loop__frames_next(const loop_t *loop) {
    return loop__list_empty(&loop->frames) ? LOOP_FOREVER : first_request(loop)->deadline;
}

bool loop__frames_run(loop_t *loop) {
    /* Later requests do not join a frame that was cut short. */
    const bool resumed = loop__frames_next(loop) <= loop->frame_time;
    const loop_ns start = resumed ? loop->frame_time : loop_clock(loop);
    if (loop__frames_next(loop) > start) return true;
    loop->frame_time = start;

    bool go_on = true;
    while (go_on && loop__frames_next(loop) <= start) {
        struct request *request = first_request(loop);
        withdraw(loop, &request->object);
        loop__enter_for(loop, LOOP__FOR_FRAME, &request->object);
        request->fn(loop, request->arg);
        if (loop__leave(loop)) loop__object_free(loop, &request->object);
        loop__after_callback(loop);
        go_on = loop__microtasks_run(loop);
    }

    /* After an overrun one other callback goes first. Otherwise frames could starve the loop. */
    const loop_ns next = loop__frames_next(loop);
    loop->frame_overran =
        next > start && (!go_on || (next < LOOP_FOREVER && next <= loop_clock(loop)));
    return go_on;
}
