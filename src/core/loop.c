/* Makes and frees a loop, and keeps its layers' state. */
#include "core/core.h"

#define DEFAULT_FRAME_PERIOD (LOOP_SEC / 60)

static void init(loop_t *loop, const loop_options *options) {
    *loop = (loop_t){
        .virtual_time = options->virtual_time,
        .now = LOOP__NO_TIME,
        .host_deadline = LOOP__NO_TIME,
        .blocks.allocator = &loop->allocator,
        .descriptors.first_dirty = -1,
        .frame_period = options->frame_period > 0 ? loop__duration(options->frame_period)
                                                  : DEFAULT_FRAME_PERIOD,
        .fork_count = loop__fork_count,
        .allocator = loop__allocator_from(options),
        .dropped = options->dropped,
        .owner = LOOP__NO_OWNER,
    };
    loop__slots_init(&loop->slots);
    loop__list_init(&loop->descriptors.ready);
    loop__callback_list_init(&loop->before_wait);
    loop__callback_list_init(&loop->after_wait);
    loop__callback_list_init(&loop->after_turn);
    loop__callback_list_init(&loop->on_wake);
    loop__list_init(&loop->wait_guards);
    loop__list_init(&loop->frames);
    loop__list_init(&loop->layers);
    loop__list_init(&loop->releases);
    loop__list_init(&loop->deferred);
}

static int make(const loop_options *options, loop_t **made) {
    const bool valid = loop__reserved_is_zero(options->reserved);
    int result = valid ? loop__watch_forks() : -EINVAL;
    if (result < 0) return result;

    const struct loop__allocator allocator = loop__allocator_from(options);
    loop_t *loop = loop__allocate(&allocator, sizeof *loop);
    if (!loop) return -ENOMEM;
    init(loop, options);

    result = loop__backend_open(&loop->backend, options->backend, &loop->allocator);
    if (result < 0) {
        loop__deallocate(&allocator, loop);
        return result;
    }
    loop->backend_name = loop->backend->ops->name;
    *made = loop;
    return 0;
}

LOOP__COLD loop_t *loop_new(const loop_options *options) {
    static const loop_options defaults;
    loop_t *loop = NULL;
    const int result = make(options ? options : &defaults, &loop);
    if (result < 0) errno = -result;
    return loop;
}

LOOP__COLD void *loop__layer_add(loop_t *loop, const struct loop__layer_ops *ops) {
    struct loop__layer *layer = loop__allocate_zeroed(&loop->allocator, ops->size);
    if (!layer) return NULL;
    layer->ops = ops;
    loop__list_append(&loop->layers, &layer->link);
    loop->layer_by_key[ops->key] = layer;
    return layer;
}

/* ---- Freeing ---- */

static bool is_idle(const loop_t *loop) {
    return loop->external_work == 0 && !loop__has_tasks(loop) && !loop__has_microtasks(loop);
}

LOOP__COLD void loop__unblock_layers(loop_t *loop) {
    if (is_idle(loop) && loop->holds == 0) loop__layers_call(loop, LOOP__LAYER_OP(when_stuck));
    if (is_idle(loop)) loop__layers_call(loop, LOOP__LAYER_OP(when_idle));
}

/* Stops the program's callbacks, and runs the loop until the layers' operations have ended. */
static void wind_down(loop_t *loop) {
    loop->closing = true;
    loop->hosted = false;
    loop->host_deadline = LOOP__NO_TIME;
    loop->turns_cut_short = 0;
    if (loop->mailbox) loop__mailbox_close(loop);

    /* The program's `dropped` may call the loop, on the same terms as a release function. */
    loop__queue_seal(&loop->microtasks);
    loop__queue_seal(&loop->tasks);
    loop->releasing = true;
    loop__queue_drop_calls(&loop->microtasks, &loop->blocks, loop->dropped);
    loop__queue_drop_calls(&loop->tasks, &loop->blocks, loop->dropped);
    loop->releasing = false;
    loop__layers_call(loop, LOOP__LAYER_OP(wind_down));
    loop__objects_wind_down(loop);
    loop_run(loop);
    loop->finished = true;
}

static void destroy_layers(loop_t *loop) {
    loop__layers_call(loop, LOOP__LAYER_OP(destroy));
    for (int key = 0; key < LOOP__LAYER_COUNT; key++)
        loop__memory_free(loop, loop->layer_by_key[key]);
}

LOOP__COLD int loop_free(loop_t *loop) {
    if (!loop) return 0;
    const int result = loop__check(loop);
    if (result < 0) return result;
    if (loop->running || loop->closing || loop->releasing) return -LOOP_ERUNNING;

    wind_down(loop);
    loop__objects_end(loop);
    destroy_layers(loop);

    if (loop->mailbox) loop__mailbox_detach(loop);
    if (loop->signals) loop__signals_free(loop);
    if (loop->backend) loop__backend_close(loop->backend, false);
    loop__slots_free(&loop->slots, &loop->blocks);
    loop__blocks_free(&loop->blocks);

    const struct loop__allocator allocator = loop->allocator;
    loop__deallocate(&allocator, loop->descriptors.table);
    loop__deallocate(&allocator, loop->timers);
    loop__deallocate(&allocator, loop->real_timers);
    loop__deallocate(&allocator, loop);
    return 0;
}
