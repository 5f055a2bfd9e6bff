/* A child process as the program holds it: an id, with streams for its pipes. */
#include "process/child.h"
#include "stream/stream.h"

#include <unistd.h>

static void wind_down(loop_t *loop, struct loop__object *object) {
    struct loop__child *child = ((struct loop__process *)object)->child;
    if (child) loop__child_end(loop, child, -ECANCELED);
}

static void end(loop_t *loop, struct loop__object *object) {
    struct loop__child *child = ((struct loop__process *)object)->child;
    if (child) child->process = NULL;
    wind_down(loop, object);
}

static void describe(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description) {
    (void)loop;
    const struct loop__child *child = ((const struct loop__process *)object)->child;
    if (child) description->pid = child->pid;
}

static const struct loop__kind process_kind = {.tag = LOOP__PROCESS_TAG,
                                               .name = "process",
                                               .wind_down = wind_down,
                                               .end = end,
                                               .describe = describe};

/* ---- Starting ---- */

static int make_streams(loop_t *loop, struct loop__fd_map *map, loop_id *pipes) {
    for (int number = 0; number < LOOP__STDIO_COUNT; number++) {
        int *fd = &map->parent_ends[number];
        if (*fd < 0) continue;
        if (!pipes) return -EINVAL;
        const unsigned direction = number == STDIN_FILENO ? LOOP_WRITE : LOOP_READ;
        pipes[number] = loop__stream_open(loop, *fd, loop__pipe_setup(direction));
        if (pipes[number] < 0) return (int)pipes[number];
        *fd = -1;
    }
    return 0;
}

static int make_terminal_stream(loop_t *loop, struct loop__fd_map *map, loop_id *stream) {
    *stream = loop_stream_adopt(loop, map->master);
    if (*stream < 0) return (int)*stream;
    map->master = -1;
    return 0;
}

/* Everything that can fail is done before the child starts, so a failure leaves no child. */
static loop_id start(loop_t *loop, const char *const argv[], const loop_process_options *options,
                     loop_id *pipes, loop_id *terminal) {
    int result = loop__admit(loop, loop__spawn_is_valid(argv, options));
    if (result < 0) return result;
    struct loop__process *process =
        loop__futures_prepare(loop) ? loop__object_new(loop, sizeof *process) : NULL;
    if (!process) return -ENOMEM;
    struct loop__child *child = loop__child_new(loop, sizeof *child);

    struct loop__fd_map map;
    result = loop__fd_map_open(loop, &map, options);
    if (result == 0 && !child) result = -ENOMEM;
    if (result == 0) result = make_streams(loop, &map, pipes);
    if (result == 0 && options->terminal) result = make_terminal_stream(loop, &map, terminal);
    if (result == 0) result = loop__child_start(loop, child, argv, options, &map);
    loop__fd_map_close(loop, &map);
    if (result != 0) {
        loop__child_free(loop, child);
        loop__object_free(loop, &process->object);
        return result;
    }

    child->process = process;
    process->child = child;
    process->has_group = child->leads_group;
    loop__object_publish(loop, &process->object, &process_kind);
    loop__set_active(loop, &process->object, true);
    loop__child_watch(loop, child);
    return loop__id_of(&process->object);
}

loop_id loop_process_start(loop_t *loop, const char *const argv[],
                           const loop_process_options *options, loop_id pipes[3]) {
    static const loop_process_options defaults;
    loop_id made[LOOP__STDIO_COUNT] = {0}, terminal = 0;
    if (!options) options = &defaults;
    const loop_id process = start(loop, argv, options, pipes ? made : NULL, &terminal);
    if (process < 0) loop_cancel(loop, terminal);
    if (options->terminal) options->terminal->stream = process < 0 ? process : terminal;
    for (int number = 0; pipes && number < LOOP__STDIO_COUNT; number++) {
        if (process < 0) loop_cancel(loop, made[number]);
        pipes[number] = process < 0 ? process : made[number];
    }
    return process;
}

/* ---- While it runs ---- */

int loop_process_pid(loop_t *loop, loop_id process) {
    struct loop__process *found = loop__find(loop, process, LOOP__PROCESS_TAG);
    if (!found) return loop__find_error(loop, process);
    return found->child && !found->child->reaped ? found->child->pid : -ESRCH;
}

static int send_signal(loop_t *loop, loop_id id, int signo, bool to_group) {
    struct loop__process *process = loop__find(loop, id, LOOP__PROCESS_TAG);
    if (!process) return loop__find_error(loop, id);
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
    loop__child_end(loop, ((struct loop__child_wait *)future)->child, -ECANCELED);
    return NULL;
}

/* The future comes from the reserve, since the caller may have kept no id with which to retry. */
static loop_future wait_for(loop_t *loop, loop_id process, int *status) {
    static const struct loop__operation operation = {.name = "waiting for a process",
                                                     .interrupt = interrupt};
    struct loop__process *found = loop__find(loop, process, LOOP__PROCESS_TAG);
    if (!found) return loop__failed(loop__find_error(loop, process));
    if (found->child && found->child->wait) return loop__failed(-EBUSY);

    struct loop__child_wait *wait = loop__reserved_future(loop, &operation);
    if (!wait) {
        loop_cancel(loop, process);
        return loop__failed(-ENOMEM);
    }
    wait->child = found->child;
    wait->status = status;
    if (wait->child) {
        wait->child->wait = wait;
        loop__set_active(loop, &found->object, false);
        loop__set_active(loop, &wait->future.object, true);
    } else {
        if (status) *status = found->status;
        loop__settle(loop, &wait->future, found->result);
        loop__object_free(loop, &found->object);
    }
    return loop__started(loop, &wait->future);
}

loop_future loop_process_wait(loop_t *loop, loop_id process) {
    return wait_for(loop, process, NULL);
}

loop_future loop_process_wait_status(loop_t *loop, loop_id process, int *status) {
    const loop_future wait = wait_for(loop, process, status);
    if (wait.id < 0 && status) *status = loop__narrow(wait.id);
    return wait;
}

int loop_process_detach(loop_t *loop, loop_id process) {
    struct loop__process *found = loop__find(loop, process, LOOP__PROCESS_TAG);
    if (!found) return loop__find_error(loop, process);
    if (found->child) {
        if (found->child->wait) return -EBUSY;
        if (found->child->error) return -ECANCELED;
        found->child->process = NULL;
    }
    loop__object_free(loop, &found->object);
    return 0;
}
