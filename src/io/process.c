/* A child process as the program holds it: an id, with streams for its pipes. */
#include "io/child.h"
#include "io/stream.h"

#include <unistd.h>

struct process {
    struct loop__object object;
    struct loop__child *child; /* NULL once it is over */
    int result;                /* from then on */
    bool has_group;
};

static int on_over(loop_t *loop, struct loop__child *child, int result) {
    struct process *process = child->owner;
    process->child = NULL;
    process->result = result;
    loop__set_active(loop, &process->object, false);
    if (child->future) loop__object_free(loop, &process->object);
    return result;
}

static void wind_down(loop_t *loop, struct loop__object *object) {
    struct loop__child *child = ((struct process *)object)->child;
    if (child) loop__child_end(loop, child, -ECANCELED);
}

static void end(loop_t *loop, struct loop__object *object) {
    struct loop__child *child = ((struct process *)object)->child;
    if (child) child->on_over = NULL;
    wind_down(loop, object);
}

static void describe(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description) {
    (void)loop;
    const struct loop__child *child = ((const struct process *)object)->child;
    if (child) description->pid = child->pid;
}

static const struct loop__kind process_kind = {
    .name = "process", .wind_down = wind_down, .end = end, .describe = describe};

static int find(loop_t *loop, loop_id id, struct process **process) {
    if (loop) loop__check_fork(loop);
    struct loop__object *object = NULL;
    const int result = loop__narrow(loop__resolve(loop, id, &process_kind, &object));
    *process = (struct process *)object;
    return result;
}

/* ---- Starting ---- */

static int make_streams(loop_t *loop, struct loop__stdio *stdio, loop_id *pipes) {
    for (int number = 0; number < LOOP__STDIO_COUNT; number++) {
        int *fd = &stdio->streams[number].parent_end;
        if (*fd < 0) continue;
        if (!pipes) return -EINVAL;
        const uint32_t way = number == STDIN_FILENO ? LOOP__NO_READING : LOOP__NO_WRITING;
        pipes[number] = loop__stream_open(loop, *fd, LOOP__PIPE | way);
        if (pipes[number] < 0) return (int)pipes[number];
        *fd = -1;
    }
    return 0;
}

/* All that can fail comes before the child, so that a failure leaves none. */
static loop_id start(loop_t *loop, const char *const argv[], const loop_process_options *options,
                     loop_id *pipes) {
    int result = loop__admit(loop, loop__spawn_is_valid(argv, options));
    if (result < 0) return result;
    loop__check_fork(loop);
    struct process *process = loop__futures_prepare(loop) ? loop__object_new(loop, 0, NULL) : NULL;
    if (!process) return -ENOMEM;

    struct loop__stdio stdio;
    result = loop__stdio_open(&stdio, options);
    if (result == 0) result = make_streams(loop, &stdio, pipes);
    if (result == 0) result = loop__child_start(loop, argv, options, &stdio, &process->child);
    loop__stdio_close(&stdio);
    if (result < 0) {
        loop__object_free(loop, &process->object);
        return result;
    }

    process->object.tag = loop__tag_of(loop, &process_kind);
    process->has_group = process->child->leads_group;
    process->child->on_over = on_over;
    process->child->owner = process;
    loop__set_active(loop, &process->object, true);
    loop__child_watch(loop, process->child);
    return loop__id_of(&process->object);
}

loop_id loop_process_start(loop_t *loop, const char *const argv[],
                           const loop_process_options *options, loop_id pipes[3]) {
    static const loop_process_options defaults;
    loop_id made[LOOP__STDIO_COUNT] = {0};
    const loop_id process = start(loop, argv, options ? options : &defaults, pipes ? made : NULL);
    for (int number = 0; pipes && number < LOOP__STDIO_COUNT; number++) {
        if (process < 0) loop_cancel(loop, made[number]);
        pipes[number] = process < 0 ? process : made[number];
    }
    return process;
}

/* ---- While it runs ---- */

int loop_process_pid(loop_t *loop, loop_id process) {
    struct process *found = NULL;
    const int result = find(loop, process, &found);
    if (result < 0) return result;
    return found->child ? found->child->pid : -ESRCH;
}

static int send_signal(loop_t *loop, loop_id id, int signo, bool to_group) {
    struct process *process = NULL;
    const int result = find(loop, id, &process);
    if (result < 0) return result;
    if (to_group && !process->has_group) return -EINVAL;
    return process->child ? loop__child_signal(loop, process->child, signo, to_group) : -ESRCH;
}

int loop_process_signal(loop_t *loop, loop_id process, int signo) {
    return send_signal(loop, process, signo, false);
}

int loop_process_signal_group(loop_t *loop, loop_id process, int signo) {
    return send_signal(loop, process, signo, true);
}

/* ---- Finishing ---- */

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    loop__child_end(loop, future->data, -ECANCELED);
    return NULL;
}

/* The future comes from the reserve, since the caller may have kept no id with which to retry. */
loop_future loop_process_wait(loop_t *loop, loop_id process) {
    static const struct loop__operation operation = {.name = "waiting for a process",
                                                     .interrupt = interrupt};
    struct process *found = NULL;
    const int result = find(loop, process, &found);
    if (result < 0) return loop__failed(result);
    if (found->child && found->child->future) return loop__failed(-EBUSY);

    struct loop__future *future = loop__reserved_future(loop, &operation, found->child);
    if (!future) {
        loop_cancel(loop, process);
        return loop__failed(-ENOMEM);
    }
    if (found->child) {
        found->child->future = future;
        loop__set_active(loop, &found->object, false);
        loop__set_active(loop, &future->object, true);
    } else {
        loop__settle(loop, future, found->result);
        loop__object_free(loop, &found->object);
    }
    return loop__started(loop, future);
}

int loop_process_detach(loop_t *loop, loop_id process) {
    struct process *found = NULL;
    const int result = find(loop, process, &found);
    if (result < 0) return result;
    if (found->child) {
        if (found->child->future) return -EBUSY;
        if (found->child->ending) return -ECANCELED;
        found->child->on_over = NULL;
    }
    loop__object_free(loop, &found->object);
    return 0;
}
