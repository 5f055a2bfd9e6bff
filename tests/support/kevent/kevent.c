/* The two system calls: their arguments, their receipts and their waiting. */
#include "simulation.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>

enum { SECOND = 1000000000, LONGEST_WAIT_SECONDS = 100000000 };

static int fail_with(int error) {
    errno = error;
    return -1;
}

int kqueue(void) {
    int fd = epoll_create1(0);
    if (fd < 0) return -1;
    lock_simulation();
    name_queue(fd, allocate(sizeof(struct queue)));
    unlock_simulation();
    return fd;
}

/* Returns the number of errors and receipts, or -1 for an error that there was no room to report.
 */
static int apply_changes(int fd, const struct kevent *changes, int count, struct kevent *events,
                         int room) {
    struct queue *queue = find_queue(fd);
    if (!queue) return fail_with(EBADF);

    int reported = 0;
    for (int i = 0; i < count; i++) {
        struct kevent change = changes[i];
        int error = queue_change(queue, fd, &change);
        if (!error && !(change.flags & EV_RECEIPT)) continue;
        if (reported == room) return error ? fail_with(error) : reported;
        change.flags = EV_ERROR;
        change.data = error;
        events[reported++] = change;
    }
    return reported;
}

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static int await_events(int fd, struct kevent *events, int room, const struct timespec *timeout) {
    int64_t deadline = timeout ? now() + timeout->tv_sec * SECOND + timeout->tv_nsec : INT64_MAX;
    for (;;) {
        lock_simulation();
        struct queue *queue = find_queue(fd);
        int count = queue ? queue_collect(queue, fd, events, room) : fail_with(EBADF);
        unlock_simulation();

        int64_t left = deadline - now();
        if (count != 0 || left <= 0) return count;
        struct timespec span = {.tv_sec = left / SECOND, .tv_nsec = left % SECOND};
        if (ppoll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, &span, NULL) < 0) return -1;
    }
}

static bool is_valid(const struct timespec *timeout) {
    return !timeout || (timeout->tv_sec >= 0 && timeout->tv_sec <= LONGEST_WAIT_SECONDS &&
                        timeout->tv_nsec >= 0 && timeout->tv_nsec < SECOND);
}

int kevent(int queue, const struct kevent *changes, int change_count, struct kevent *events,
           int event_count, const struct timespec *timeout) {
    if (change_count < 0 || event_count < 0 || !is_valid(timeout)) return fail_with(EINVAL);
    if ((change_count && !changes) || (event_count && !events)) return fail_with(EFAULT);

    lock_simulation();
    int reported = apply_changes(queue, changes, change_count, events, event_count);
    unlock_simulation();
    if (reported != 0 || event_count == 0) return reported;
    return await_events(queue, events, event_count, timeout);
}
