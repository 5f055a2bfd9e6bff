/* How each system's pipes and sockets differ from Linux's, by standing in front of libc's calls. */
#include "simulation.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static enum system simulated = MACOS;
static dev_t device_of_pipes;

static int plain_fstat(int fd, struct stat *status) {
    return fstatat(fd, "", status, AT_EMPTY_PATH);
}

__attribute__((constructor)) static void choose_system(void) {
    const char *name = getenv("LOOP_SIMULATED_SYSTEM");
    if (name && strcmp(name, "freebsd") == 0) {
        simulated = FREEBSD;
    } else if (name && strcmp(name, "netbsd") == 0) {
        simulated = NETBSD;
    } else if (name && strcmp(name, "macos") != 0) {
        abort();
    }

    int fds[2];
    struct stat status;
    if (pipe(fds) < 0 || plain_fstat(fds[0], &status) < 0) abort();
    device_of_pipes = status.st_dev;
    plain_close(fds[0]);
    plain_close(fds[1]);
}

bool simulates(unsigned systems) {
    return simulated & systems;
}

/* ---- What a descriptor is ---- */

static mode_t type_of(int fd) {
    struct stat status;
    return fd >= 0 && plain_fstat(fd, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

bool is_unnamed_pipe(int fd) {
    struct stat status;
    return fd >= 0 && plain_fstat(fd, &status) == 0 && status.st_dev == device_of_pipes;
}

bool ends_silently(int fd) {
    return simulates(MACOS) && type_of(fd) == S_IFIFO && !is_unnamed_pipe(fd);
}

int unread_bytes_of(int fd) {
    int count = 0;
    return ioctl(fd, FIONREAD, &count) < 0 ? 0 : count;
}

/* A pipe has no links and is on no device. */
int fstat(int fd, struct stat *status) {
    if (fd < 0) {
        errno = EBADF;
        return -1;
    }
    if (plain_fstat(fd, status) < 0) return -1;
    if (status->st_dev != device_of_pipes) return 0;
    status->st_dev = status->st_nlink = 0;
    if ((plain_fcntl(fd, F_GETFL, 0) & O_ACCMODE) == O_RDONLY)
        status->st_size = unread_bytes_of(fd);
    return 0;
}

/* F_SETNOSIGPIPE belongs to the open file. O_APPEND does too, and means nothing to a pipe. */
enum { NO_SIGPIPE = O_APPEND };

int system_fcntl(int fd, int command, long argument) {
    if (command == F_GETFL && simulates(FREEBSD) && is_unnamed_pipe(fd)) {
        return (plain_fcntl(fd, F_GETFL, 0) & ~O_ACCMODE) | O_RDWR;
    }
    if ((command != F_GETNOSIGPIPE && command != F_SETNOSIGPIPE) || simulates(FREEBSD) ||
        type_of(fd) != S_IFIFO) {
        return plain_fcntl(fd, command, argument);
    }
    const int flags = plain_fcntl(fd, F_GETFL, 0);
    if (command == F_GETNOSIGPIPE) return !!(flags & NO_SIGPIPE);
    return plain_fcntl(fd, F_SETFL, (int)argument ? flags | NO_SIGPIPE : flags & ~NO_SIGPIPE);
}

/* ---- poll ---- */

short plain_poll(int fd, short events) {
    struct pollfd polled = {.fd = fd, .events = events};
    return (short)(ppoll(&polled, 1, &(struct timespec){0}, NULL) > 0 ? polled.revents : 0);
}

/* macOS builds poll on kqueue, and takes the end of either direction for a hang-up. */
static short as_on_macos(const struct pollfd *polled) {
    const int fd = polled->fd;
    if (polled->revents & (POLLHUP | POLLERR) && ends_silently(fd)) {
        return (short)(unread_bytes_of(fd) > 0 ? polled->events & POLLIN : 0);
    }
    if (polled->revents & POLLIN && type_of(fd) == S_IFSOCK && plain_poll(fd, POLLRDHUP)) {
        return (short)((polled->revents | POLLHUP) & ~POLLOUT);
    }
    return polled->revents;
}

int poll(struct pollfd *fds, nfds_t count, int timeout) {
    for (;;) {
        const struct timespec span = {timeout / 1000, timeout % 1000 * 1000000L};
        int ready = ppoll(fds, count, timeout < 0 ? NULL : &span, NULL);
        if (ready <= 0 || !simulates(MACOS)) return ready;
        for (nfds_t i = 0; i < count; i++) {
            if (fds[i].revents && !(fds[i].revents = as_on_macos(&fds[i]))) ready--;
        }
        if (ready > 0 || timeout == 0) return ready;

        /* Linux would return at once again. */
        if (nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL) < 0) return -1;
        if (timeout > 0) timeout--;
    }
}

/* ---- Writing ---- */

static bool is_blocking(int fd) {
    return !(plain_fcntl(fd, F_GETFL, 0) & O_NONBLOCK);
}

/* On macOS and NetBSD, SIGPIPE goes to the process rather than to the thread. */
static bool fails_as_broken_pipe(int fd) {
    if (!simulates(MACOS | NETBSD) || type_of(fd) != S_IFIFO || !(plain_poll(fd, 0) & POLLERR)) {
        return false;
    }
    if (!system_fcntl(fd, F_GETNOSIGPIPE, 0)) kill(getpid(), SIGPIPE);
    errno = EPIPE;
    return true;
}

ssize_t write(int fd, const void *data, size_t size) {
    return fails_as_broken_pipe(fd) ? -1 : syscall(SYS_write, fd, data, size);
}

/* On FreeBSD and NetBSD, the reader takes a large blocking write straight from the writer. */
ssize_t writev(int fd, const struct iovec *pieces, int count) {
    enum { LEAST_DIRECT_WRITE = 8192 };
    if (fails_as_broken_pipe(fd)) return -1;
    const ssize_t written = syscall(SYS_writev, fd, pieces, count);
    if (written >= LEAST_DIRECT_WRITE && !simulates(MACOS) && is_unnamed_pipe(fd) &&
        is_blocking(fd)) {
        while (unread_bytes_of(fd) > 0 && !plain_poll(fd, 0)) usleep(1000);
    }
    return written;
}

/* On macOS and NetBSD, only MSG_NBIO keeps a blocking socket from waiting for room. */
static int linux_flags(int flags) {
    if (flags & MSG_NBIO) return (flags & ~MSG_NBIO) | MSG_DONTWAIT;
    return simulates(FREEBSD) ? flags : flags & ~MSG_DONTWAIT;
}

ssize_t send(int fd, const void *data, size_t size, int flags) {
    return syscall(SYS_sendto, fd, data, size, linux_flags(flags), NULL, 0);
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags) {
    return syscall(SYS_sendmsg, fd, message, linux_flags(flags));
}
