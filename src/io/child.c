/* Watches a child, ends it when asked, and reaps it.
 *
 * Its handle tells of its exit. Where there is no handle, or it has told too early, a timer polls
 * instead. That needs nothing which can run out, so a child that has started is never lost. */
#include "io/child.h"

#include "base/clock.h"
#include "base/thread.h"

#include <unistd.h>

#define DEFAULT_GRACE (5 * LOOP_SEC)

/* The time to the next poll is a share of the time since anything happened, within these. */
#define SHORTEST_POLL (250 * LOOP_US)
#define LONGEST_POLL (100 * LOOP_MS)
enum { POLL_SHARE = 8 };

/* No status is this. */
enum { RUNNING = -EAGAIN };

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

/* Gives the status, RUNNING, or -ECHILD if the host has taken it. */
static int reap(struct loop__child *child) {
    siginfo_t info = {0};
    int result = child->handle < 0 ? -ENOSYS : loop__handle_reap(child->handle, &info);
    if (result == -ENOSYS) result = wait_by_pid(child, &info, 0);
    if (result == 0 && info.si_code == 0) return RUNNING;
    child->reaped = true;
    if (result < 0) return result;
    return info.si_code == CLD_EXITED ? info.si_status & 0xff
                                      : LOOP_PROCESS_SIGNALED + info.si_status;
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

/* ---- Being over ---- */

static void tell_owner(loop_t *loop, struct loop__child *child, int result) {
    if (child->on_over) result = child->on_over(loop, child, result);
    if (child->future) loop__settle(loop, child->future, result);
    child->on_over = NULL;
    child->future = NULL;
}

static void stop_ending(loop_t *loop, struct loop__child *child) {
    if (child->ending) loop->holds--;
    child->ending = 0;
}

static void free_child(loop_t *loop, struct loop__child *child) {
    if (child->on_gone) child->on_gone(loop, child->owner);
    stop_ending(loop, child);
    loop__watcher_free(loop, child->watcher);
    loop__timer_free(loop, child->timer);
    if (child->handle >= 0 && (!child->inherited || loop__handles_are_inherited)) {
        close(child->handle);
    }
    loop__list_cut(&child->link);
    loop__deallocate(&loop->allocator, child);
}

static void finish(loop_t *loop, struct loop__child *child, int result) {
    tell_owner(loop, child, result);
    free_child(loop, child);
}

/* ---- Watching ---- */

static void set_timer(loop_t *loop, const struct loop__child *child) {
    loop_ns when = child->kill_time;
    if (child->polled) {
        const loop_ns now = loop_clock(loop);
        const loop_ns pause = SHORTEST_POLL + (now - child->last_stirred) / POLL_SHARE;
        when = loop__earlier(when, now + loop__earlier(pause, LONGEST_POLL));
    }
    loop__timer_set(loop, child->timer, when);
}

static void start_polling(loop_t *loop, struct loop__child *child) {
    if (child->watcher) loop__watcher_set(loop, child->watcher, 0);
    child->polled = true;
    child->last_stirred = loop_clock(loop);
}

/* The rest of a group that is being ended must still be killed in its time. Nothing tells of its
 * end, so that is polled for. The owner does not wait: the members may be zombies of an init that
 * is slow to reap. */
void loop__child_review(loop_t *loop, struct loop__child *child) {
    const int status = child->reaped ? child->ending : reap(child);
    if (child->reaped) {
        tell_owner(loop, child, child->ending ? child->ending : status);
        if (!child->ending || !child->leads_group || send_signal(child, 0, true) < 0) {
            free_child(loop, child);
            return;
        }
        if (!child->polled) start_polling(loop, child);
    }
    set_timer(loop, child);
}

static void on_exit_notice(loop_t *loop, int fd, unsigned events, void *child) {
    (void)fd;
    (void)events;
    if (loop__lost_children(loop)) return;
    start_polling(loop, child);
    loop__child_review(loop, child);
}

void loop__child_watch(loop_t *loop, struct loop__child *child) {
    if (child->watched) return;
    child->watched = true;
    if (child->handle >= 0 &&
        loop__watcher_new(loop, child->handle, on_exit_notice, child, &child->watcher) == 0) {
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
    child->leads_group = false;
    child->kill_time = LOOP_FOREVER;
    if (!child->reaped && send_signal(child, SIGKILL, false) == -EPERM) {
        tell_owner(loop, child, -EPERM);
        stop_ending(loop, child);
    } else {
        start_polling(loop, child);
    }
}

static void on_timer(loop_t *loop, void *arg) {
    struct loop__child *child = arg;
    if (loop__lost_children(loop)) return;
    if (child->kill_time <= loop_now(loop)) kill_now(loop, child);
    loop__child_review(loop, child);
}

/* A leader may have left its group. A stopped process sees no SIGTERM until it is continued. */
static void ask_to_exit(loop_t *loop, struct loop__child *child) {
    const bool to_group = child->leads_group && send_signal(child, SIGTERM, true) == 0;
    if (!to_group) send_signal(child, SIGTERM, false);
    loop__child_signal(loop, child, SIGCONT, to_group);
}

void loop__child_end(loop_t *loop, struct loop__child *child, int error) {
    if (loop__lost_children(loop) || child->ending) return;
    const int status = child->watched ? reap(child) : RUNNING;
    if (child->reaped) {
        finish(loop, child, status);
        return;
    }
    child->ending = error;
    loop->holds++; /* whatever becomes of its owner */
    loop__child_watch(loop, child);
    if (child->grace > 0) ask_to_exit(loop, child);
    child->kill_time = loop__deadline(loop_clock(loop), child->grace);
    set_timer(loop, child);
}

/* ---- The layer ---- */

static struct loop__child *first_child(const struct loop__layer *layer) {
    const struct loop__link *all = &((const struct children *)layer)->all;
    return loop__list_empty(all) ? NULL : LOOP__OWNER(all->next, struct loop__child, link);
}

static void after_fork(loop_t *loop, struct loop__layer *layer) {
    for (struct loop__child *child = NULL; (child = first_child(layer));) {
        child->inherited = true;
        finish(loop, child, -ECANCELED);
    }
}

static void *await_exit(void *pid) {
    while (waitpid((pid_t)(intptr_t)pid, NULL, 0) < 0 && errno == EINTR) continue;
    return NULL;
}

static void reap_on_thread(pid_t pid) {
    pthread_t thread;
    if (loop__start_thread(&thread, await_exit, (void *)(intptr_t)pid) == 0) pthread_detach(thread);
}

/* What is left was detached, and must leave no zombie even though the loop has gone. */
static void destroy(loop_t *loop, struct loop__layer *layer) {
    for (struct loop__child *child = NULL; (child = first_child(layer));) {
        if (!child->reaped && reap(child) == RUNNING) reap_on_thread(child->pid);
        free_child(loop, child);
    }
}

static struct children *prepare(loop_t *loop) {
    static const struct loop__layer_ops ops = {
        .size = sizeof(struct children), .after_fork = after_fork, .destroy = destroy};
    struct children *children = loop__layer_find(loop, &ops);
    if (children) return children;
    children = loop__layer_add(loop, &ops);
    if (children) loop__list_init(&children->all);
    return children;
}

int loop__child_start(loop_t *loop, const char *const argv[], const loop_process_options *options,
                      const struct loop__stdio *stdio, struct loop__child **child) {
    struct children *children = prepare(loop);
    struct loop__child *made = children ? loop__allocate(&loop->allocator, sizeof *made) : NULL;
    struct loop__timer *timer = made ? loop__timer_new(loop, on_timer, made) : NULL;
    const pid_t pid = timer ? loop__spawn(loop, argv, options, stdio) : -ENOMEM;
    if (!timer || pid < 0) {
        loop__timer_free(loop, timer);
        loop__deallocate(&loop->allocator, made);
        return pid;
    }

    const int handle = children->has_no_handles ? -ENOSYS : loop__handle_open(pid);
    children->has_no_handles = handle == -ENOSYS;
    *made = (struct loop__child){.pid = pid,
                                 .leads_group = options->grouping != LOOP_PROCESS_SAME_GROUP,
                                 .handle = handle < 0 ? -1 : handle,
                                 .timer = timer,
                                 .grace = options->grace ? options->grace : DEFAULT_GRACE,
                                 .kill_time = LOOP_FOREVER};
    loop__list_append(&children->all, &made->link);
    *child = made;
    return 0;
}
