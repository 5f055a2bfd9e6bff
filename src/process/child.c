/* Watches a child, ends it when asked, and reaps it.
 *
 * The child's handle reports its exit. If there is no handle, or it becomes readable too early, a
 * timer polls instead. Polling needs no resources, so a child that has started is never lost. */
#include "process/child.h"

#include "base/clock.h"
#include "base/thread.h"

#include <unistd.h>

#define DEFAULT_GRACE (5 * LOOP_SEC)

/* The time to the next poll is a fraction of the time since polling began, within these limits. */
#define SHORTEST_POLL (250 * LOOP_US)
#define LONGEST_POLL (100 * LOOP_MS)
enum { POLL_SHARE = 8 };

/* The layer's state for one loop. */
struct children {
    struct loop__layer layer;
    struct loop__link all;
    bool has_no_handles;
};

/* ---- The system ---- */

static int wait_by_pid(const struct loop__child *child, siginfo_t *info, int flags) {
    while (waitid(P_PID, (id_t)child->pid, info, WEXITED | WNOHANG | flags) < 0) {
        if (errno != EINTR) return -errno;
    }
    return 0;
}

/* Returns whether the child has been reaped. Its status is -ECHILD if the host has taken that. */
static bool reap(struct loop__child *child) {
    if (child->reaped) return true;
    siginfo_t info = {0};
    int result = child->handle < 0 ? -ENOSYS : loop__handle_reap(child->handle, &info);
    if (result == -ENOSYS) result = wait_by_pid(child, &info, 0);

    /* macOS reports a stop too, though it was not asked to. */
    const bool was_killed = info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED;
    if (result == 0 && !was_killed && info.si_code != CLD_EXITED) return false;
    const int status = was_killed ? LOOP_PROCESS_SIGNALED + info.si_status : info.si_status & 0xff;
    child->status = result < 0 ? result : status;
    child->reaped = true;
    return true;
}

/* A pid is not used again until its process has been reaped and its group is empty. So once the
 * child has been reaped, a process with its number shows that the group has gone. */
static bool owns_number(const struct loop__child *child, bool to_group) {
    siginfo_t info;
    if (!child->reaped && wait_by_pid(child, &info, WNOWAIT) == 0) return true;
    return to_group && kill(child->pid, 0) < 0 && errno == ESRCH;
}

static int send_signal(const struct loop__child *child, int signo, bool to_group) {
    const int result =
        child->handle < 0 ? -ENOSYS : loop__handle_signal(child->handle, signo, to_group);
    if (result != -ENOSYS) return result;
    if (!owns_number(child, to_group)) return -ESRCH;
    return kill(to_group ? -child->pid : child->pid, signo) < 0 ? -errno : 0;
}

/* If this process is init or a subreaper, as is common in a container, it has adopted the members
 * of a group whose leader was reaped. Nobody else would reap them. Other members that were killed
 * are not waited for, since they may be zombies for a long time. */
static bool group_has_members(const struct loop__child *child) {
    if (!child->leads_group || send_signal(child, 0, true) < 0) return false;
    for (;;) {
        siginfo_t info = {0};
        if (waitid(P_PGID, (id_t)child->pid, &info, WEXITED | WNOHANG) < 0) break;
        if (info.si_code == 0) return true;
    }
    return !child->killed && send_signal(child, 0, true) == 0;
}

/* ---- Finishing ---- */

/* A process id that is waited for ends with its wait. */
static void deliver(loop_t *loop, struct loop__child *child) {
    struct loop__process *process = child->process;
    if (child->before_result) child->before_result(loop, child);
    const int result = child->error ? child->error : child->status;
    const int status = child->reaped ? child->status : result;
    if (process) {
        process->child = NULL;
        process->result = result;
        process->status = status;
        loop__set_active(loop, &process->object, false);
        if (child->wait) loop__object_free(loop, &process->object);
    }
    if (child->wait && child->wait->status) *child->wait->status = status;
    if (child->wait) loop__settle(loop, &child->wait->future, result);
    child->before_result = NULL;
    child->process = NULL;
    child->wait = NULL;
}

static void stop_ending(loop_t *loop, struct loop__child *child) {
    if (child->ending) loop__unhold(loop);
    child->ending = false;
}

void loop__child_close_pipe(loop_t *loop, struct loop__child *child, int number) {
    if (!child->pipes[number]) return;
    const int fd = child->pipes[number]->fd;
    loop__watcher_free(loop, child->pipes[number]);
    child->pipes[number] = NULL;
    close(fd);
}

void loop__child_free(loop_t *loop, struct loop__child *child) {
    if (!child) return;
    for (int i = 0; i < LOOP__STDIO_COUNT; i++) loop__child_close_pipe(loop, child, i);
    stop_ending(loop, child);
    loop__watcher_free(loop, child->watcher);
    loop__timer_free(loop, child->timer);
    if (child->handle >= 0) close(child->handle);
    loop__list_cut(&child->link);
    loop__memory_free(loop, child);
}

/* ---- Watching ---- */

static void set_timer(loop_t *loop, const struct loop__child *child) {
    loop_ns when = child->kill_time;
    if (child->polled) {
        const loop_ns now = loop_clock(loop);
        const loop_ns pause = SHORTEST_POLL + (now - child->poll_start) / POLL_SHARE;
        when = loop__earlier(when, now + loop__earlier(pause, LONGEST_POLL));
    }
    loop__timer_set(loop, child->timer, when);
}

static void start_polling(loop_t *loop, struct loop__child *child) {
    if (child->watcher) loop__watcher_set(loop, child->watcher, 0);
    child->polled = true;
    child->poll_start = loop_clock(loop);
}

static void on_handle_ready(loop_t *loop, int fd, unsigned events, void *child) {
    (void)fd;
    (void)events;
    start_polling(loop, child);
    loop__child_poll(loop, child);
}

void loop__child_watch(loop_t *loop, struct loop__child *child) {
    if (child->watched) return;
    child->watched = true;
    if (child->handle >= 0 &&
        loop__watcher_new(loop, child->handle, on_handle_ready, child, &child->watcher) == 0) {
        loop__watcher_set(loop, child->watcher, LOOP_READ);
    } else {
        start_polling(loop, child);
        set_timer(loop, child);
    }
}

/* ---- Signalling and ending ---- */

int loop__child_signal(loop_t *loop, struct loop__child *child, int signo, bool to_group) {
    const int result = send_signal(child, signo, to_group);
    if (result == 0 && child->polled) {
        start_polling(loop, child);
        set_timer(loop, child);
    }
    return result;
}

/* A child that cannot be killed is left to run, as a detached one is. The rest are polled, so that
 * loop_free returns even if the kernel refuses to wait on descriptors. */
static void kill_now(loop_t *loop, struct loop__child *child) {
    if (child->leads_group) send_signal(child, SIGKILL, true);
    child->killed = true;
    child->kill_time = LOOP_FOREVER;
    if (!child->reaped && send_signal(child, SIGKILL, false) == -EPERM) {
        child->leads_group = false;
        child->error = -EPERM;
        deliver(loop, child);
        stop_ending(loop, child);
    } else {
        start_polling(loop, child);
    }
}

/* A leader may have left its group. A stopped process gets no signal until it is continued. */
static void ask_to_exit(loop_t *loop, struct loop__child *child) {
    const bool to_group = child->leads_group && send_signal(child, child->end_signal, true) == 0;
    if (!to_group) send_signal(child, child->end_signal, false);
    loop__child_signal(loop, child, SIGCONT, to_group);
}

static void start_ending(loop_t *loop, struct loop__child *child) {
    if (child->ending) return;
    child->ending = true;
    loop__hold(loop); /* even if its id or its future goes away */
    loop__child_watch(loop, child);
    if (child->grace > 0) ask_to_exit(loop, child);
    child->kill_time = loop__deadline(loop_clock(loop), child->grace);
    set_timer(loop, child);
}

/* The rest of a group that is being ended must still be killed when the grace period ends. No
 * event reports that a group is empty, so it is polled. By default the result does not wait for
 * that, because the members may be zombies of an init that is slow to reap. */
void loop__child_poll(loop_t *loop, struct loop__child *child) {
    if (reap(child)) {
        const bool group_remains = (child->ending || child->ends_group) && group_has_members(child);
        if (!group_remains || !child->ends_group) deliver(loop, child);
        if (!group_remains) {
            loop__child_free(loop, child);
            return;
        }
        if (!child->polled) start_polling(loop, child);
        start_ending(loop, child);
    }
    set_timer(loop, child);
}

void loop__child_end(loop_t *loop, struct loop__child *child, int error) {
    const bool has_exited = child->watched && reap(child);
    if (!child->error && !(has_exited && error == -ECANCELED)) child->error = error;
    if (has_exited) {
        loop__child_poll(loop, child);
    } else {
        start_ending(loop, child);
    }
}

static void on_timer(loop_t *loop, void *arg) {
    struct loop__child *child = arg;
    if (child->kill_time <= loop_now(loop)) kill_now(loop, child);
    loop__child_poll(loop, child);
}

/* ---- The layer ---- */

static struct loop__child *first_child(const struct loop__layer *layer) {
    const struct loop__link *all = &((const struct children *)layer)->all;
    return loop__list_empty(all) ? NULL : LOOP__CONTAINER_OF(all->next, struct loop__child, link);
}

static void after_fork(loop_t *loop, struct loop__layer *layer) {
    for (struct loop__child *child = NULL; (child = first_child(layer));) {
        if (!loop__handles_are_inherited) child->handle = -1;
        child->before_result = NULL; /* the output belongs to the parent */
        child->error = -ECANCELED;
        deliver(loop, child);
        loop__child_free(loop, child);
    }
}

static void *await_exit(void *pid) {
    while (waitpid((pid_t)(intptr_t)pid, NULL, 0) < 0 && errno == EINTR) continue;
    return NULL;
}

static void reap_on_thread(pid_t pid) {
    pthread_t thread = {0};
    if (loop__start_thread(&thread, await_exit, (void *)(intptr_t)pid) == 0) pthread_detach(thread);
}

/* What is left was detached, and must leave no zombie even though the loop has gone. */
static void destroy(loop_t *loop, struct loop__layer *layer) {
    for (struct loop__child *child = NULL; (child = first_child(layer));) {
        if (!reap(child)) reap_on_thread(child->pid);
        loop__child_free(loop, child);
    }
}

void *loop__child_new(loop_t *loop, size_t size) {
    static const struct loop__layer_ops ops = {.key = LOOP__PROCESS_LAYER,
                                               .size = sizeof(struct children),
                                               .after_fork = after_fork,
                                               .destroy = destroy};
    struct children *children = loop__layer_find(loop, LOOP__PROCESS_LAYER);
    if (!children && (children = loop__layer_add(loop, &ops))) loop__list_init(&children->all);
    struct loop__child *child = children ? loop__memory_new(loop, size) : NULL;
    if (!child) return NULL;
    *child = (struct loop__child){.handle = -1, .kill_time = LOOP_FOREVER};
    loop__list_append(&children->all, &child->link);
    child->timer = loop__timer_new(loop, on_timer, child);
    if (child->timer) return child;
    loop__child_free(loop, child);
    return NULL;
}

int loop__child_start(loop_t *loop, struct loop__child *child, const char *const argv[],
                      const loop_process_options *options, struct loop__fd_map *map) {
    child->pid = loop__spawn(loop, argv, options, map);
    if (child->pid < 0) return child->pid;
    child->leads_group = loop__spawn_grouping(options) != LOOP_PROCESS_SAME_GROUP;
    child->ends_group = options->end_group;
    child->end_signal = options->end_signal ? options->end_signal : SIGTERM;
    child->grace = options->grace ? options->grace : DEFAULT_GRACE;

    struct children *children = loop__layer_find(loop, LOOP__PROCESS_LAYER);
    child->handle = children->has_no_handles ? -ENOSYS : loop__handle_open(child->pid);
    children->has_no_handles = child->handle == -ENOSYS;
    return 0;
}
