/* The filters: what each refuses, and when it fires. A new one is a row of the table at the end. */
#include "simulation.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/timerfd.h>
#include <unistd.h>

int above_standard_streams(int fd) {
    if (fd < 0 || fd > STDERR_FILENO) return fd;
    int moved = plain_fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    plain_close(fd);
    return moved;
}

int own_source(struct note *note, int fd) {
    fd = above_standard_streams(fd);
    if (fd < 0) return ENOMEM;
    note->source = fd;
    note->owns_source = true;
    note->interest = EPOLLIN;
    return 0;
}

/* ---- EVFILT_READ and EVFILT_WRITE ---- */

static int attach_descriptor(struct note *note, uint32_t interest) {
    struct stat status;
    if (note->wanted.flags & EV_CLEAR) return EINVAL;
    note->source = (int)note->wanted.ident;
    note->interest = interest;
    if (fstat(note->source, &status) < 0) return errno;
    note->mode = status.st_mode;
    note->is_silent = ends_silently(note->source);

    /* macOS cannot wait on /dev/tty, though it can on the terminal that this stands for. */
    return S_ISCHR(status.st_mode) && status.st_rdev == makedev(5, 0) ? EINVAL : 0;
}

static int unread_bytes(const struct note *note) {
    return unread_bytes_of((int)note->wanted.ident);
}

/* Epoll refuses a regular file, so a counter stands in for it until its end is reached. The file's
 * later growth is not simulated. */
static int attach_read(struct note *note) {
    int error = attach_descriptor(note, EPOLLIN | EPOLLRDHUP);
    if (error || !S_ISREG(note->mode)) return error;
    return own_source(note, eventfd(unread_bytes(note) != 0, EFD_CLOEXEC | EFD_NONBLOCK));
}

static int attach_write(struct note *note) {
    int error = attach_descriptor(note, EPOLLOUT);
    if (error) return error;
    if (S_ISREG(note->mode)) return EINVAL;
    if (!S_ISFIFO(note->mode) || simulates(MACOS)) return 0;

    note->is_silent = simulates(NETBSD);
    if (!(plain_poll(note->source, 0) & POLLERR)) return 0;
    return simulates(NETBSD) ? EBADF : EPIPE;
}

/* Linux cannot show a socket's error without clearing it, so every one is given as a reset. */
static void mark_end(const struct note *note, uint32_t ready, struct kevent *event) {
    event->flags |= EV_EOF;
    if (S_ISSOCK(note->mode) && ready & EPOLLERR) event->fflags = ECONNRESET;
}

static bool collect_read(struct note *note, uint32_t ready, struct kevent *event) {
    event->data = unread_bytes(note);
    if (S_ISREG(note->mode) && event->data == 0) {
        eventfd_t count;
        eventfd_read(note->source, &count);
        return false;
    }
    if (note->is_silent) return event->data > 0;
    if (ready & (EPOLLHUP | EPOLLRDHUP)) mark_end(note, ready, event);
    return ready & (EPOLLIN | EPOLLERR | EPOLLHUP | EPOLLRDHUP);
}

/* Linux fills a pipe by pages, and may leave them half empty. */
static int room_in_pipe(const struct note *note) {
    const int page = (int)sysconf(_SC_PAGESIZE), unread = unread_bytes(note);
    const int room =
        plain_fcntl(note->source, F_GETPIPE_SZ, 0) - (unread ? 2 * (unread + page) : 0);
    return room > page ? room : page;
}

static bool collect_write(struct note *note, uint32_t ready, struct kevent *event) {
    if (note->is_silent && ready & EPOLLERR) return false;
    if (S_ISFIFO(note->mode)) event->data = room_in_pipe(note);
    if (ready & EPOLLHUP || (S_ISFIFO(note->mode) && ready & EPOLLERR))
        mark_end(note, ready, event);
    return ready & (EPOLLOUT | EPOLLERR | EPOLLHUP);
}

/* ---- EVFILT_TIMER ---- */

static int attach_timer(struct note *note) {
    const struct kevent *wanted = &note->wanted;
    if (wanted->data < 0 || wanted->fflags & ~(unsigned)NOTE_NSECONDS) return EINVAL;
    int error = own_source(note, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
    if (error) return error;

    const int64_t second = 1000000000;
    int64_t units_a_second = wanted->fflags & NOTE_NSECONDS ? second : 1000;
    int64_t units = wanted->data > 0 ? wanted->data : 1;
    struct itimerspec setting = {
        .it_value = {.tv_sec = units / units_a_second,
                     .tv_nsec = units % units_a_second * (second / units_a_second)}};
    if (!(wanted->flags & EV_ONESHOT)) setting.it_interval = setting.it_value;
    return timerfd_settime(note->source, 0, &setting, NULL) < 0 ? errno : 0;
}

static bool collect_timer(struct note *note, uint32_t ready, struct kevent *event) {
    return ready & EPOLLIN && read(note->source, &event->data, sizeof event->data) > 0;
}

/* ---- EVFILT_PROC ---- */

/* macOS refuses a process that has exited, even if nobody has waited for it yet. */
static int attach_process(struct note *note) {
    if (note->wanted.fflags != NOTE_EXIT) return EINVAL;
    int fd = (int)syscall(SYS_pidfd_open, (pid_t)note->wanted.ident, 0);
    int error = fd < 0 && errno == ESRCH ? ESRCH : own_source(note, fd);
    if (error) return error;
    note->wanted.flags |= EV_ONESHOT;
    return poll(&(struct pollfd){.fd = note->source, .events = POLLIN}, 1, 0) > 0 ? ESRCH : 0;
}

static bool collect_process(struct note *note, uint32_t ready, struct kevent *event) {
    event->flags = EV_EOF | EV_ONESHOT;
    event->fflags = note->wanted.fflags;
    return ready & EPOLLIN;
}

const struct filter *find_filter(short id) {
    static const struct filter filters[] = {
        {EVFILT_READ, true, attach_read, collect_read, NULL},
        {EVFILT_WRITE, true, attach_write, collect_write, NULL},
        {EVFILT_VNODE, true, attach_vnode, collect_vnode, detach_vnode},
        {EVFILT_PROC, false, attach_process, collect_process, NULL},
        {EVFILT_TIMER, false, attach_timer, collect_timer, NULL},
    };
    for (size_t i = 0; i < sizeof filters / sizeof filters[0]; i++)
        if (filters[i].id == id) return &filters[i];
    return NULL;
}
