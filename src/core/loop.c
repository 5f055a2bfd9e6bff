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
        .kinds = {[LOOP__TIMER_TAG] = &loop__timer_kind, [LOOP__WATCHER_TAG] = &loop__watcher_kind},
    };
    loop__slots_init(&loop->slots);
    loop__list_init(&loop->descriptors.ready);
    loop__roster_init(&loop->before_wait);
    loop__roster_init(&loop->after_wait);
    loop__list_init(&loop->frames);
    loop__list_init(&loop->layers);
}

static int make(const loop_options *options, loop_t **made) {
    const bool valid = loop__is_zeroed(options->reserved, sizeof options->reserved);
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

loop_t *loop_new(const loop_options *options) {
    static const loop_options defaults;
    loop_t *loop = NULL;
    const int result = make(options ? options : &defaults, &loop);
    if (result < 0) errno = -result;
    return loop;
}

void *loop__layer_add(loop_t *loop, const struct loop__layer_ops *ops) {
    struct loop__layer *layer = loop__allocate_zeroed(&loop->allocator, ops->size);
    if (!layer) return NULL;
    layer->ops = ops;
    loop__list_append(&loop->layers, &layer->link);
    return layer;
}

/* Silences the program's own objects, and lets the layers' operations run to their end. */
static void wind_down(loop_t *loop) {
    loop->closing = true;
    loop->hosted = false;
    loop->host_deadline = LOOP__NO_TIME;
    loop->turns_cut_short = 0;
    if (loop->mailbox) loop__mailbox_close(loop);

    loop__queue_drop_calls(&loop->microtasks, &loop->blocks, loop->dropped);
    loop__queue_drop_calls(&loop->tasks, &loop->blocks, loop->dropped);
    loop__objects_wind_down(loop);
    loop_run(loop);
}

static void destroy_layers(loop_t *loop) {
    while (!loop__list_empty(&loop->layers)) {
        struct loop__layer *layer = loop__layer_of(loop->layers.previous);
        if (layer->ops->destroy) layer->ops->destroy(loop, layer);
        loop__list_cut(&layer->link);
        loop__deallocate(&loop->allocator, layer);
    }
}

int loop_free(loop_t *loop) {
    if (!loop) return 0;
    if (loop->running || loop->closing) return -EBUSY;
    loop__check_fork(loop);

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
    loop__deallocate(&allocator, loop->agenda);
    loop__deallocate(&allocator, loop);
    return 0;
}
