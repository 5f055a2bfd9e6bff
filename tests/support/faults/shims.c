/* The wrappers through which the library's calls to libc can be made to fail. */
#include "shims.h"

#include <dirent.h>
#include <fcntl.h>
#include <loop/net.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)
#define REAL(name) JOIN(__real_, name)
#define WRAP(name) JOIN(__wrap_, name)
#define TEXT(name) #name

/* The symbol of a call that takes file offsets. */
#if defined __GLIBC__ && defined _FILE_OFFSET_BITS
#define LARGE(name) name##64
#else
#define LARGE(name) name
#endif

// NOLINTBEGIN(bugprone-macro-parentheses): parameters and arguments bring their own

/* Begins a stand-in's definition. */
#define STAND_IN(type, name, parameters) \
    type REAL(name) parameters;          \
    type WRAP(name) parameters

/* Returns what the real call does. */
#define PASS_ON(type, name, arguments)        \
    type result;                              \
    SHELTERED(result = REAL(name) arguments); \
    return result

// NOLINTEND(bugprone-macro-parentheses)

#define SHIM_RETURNING(failure, type, name, parameters, arguments, ...)  \
    STAND_IN(type, name, parameters) {                                   \
        static struct call call = {TEXT(name), .faults = {__VA_ARGS__}}; \
        if (strike(&call)) return failure;                               \
        PASS_ON(type, name, arguments);                                  \
    }

/* For calls that fail with -1, and for those that give the errno. */
#define SHIM(...) SHIM_RETURNING(-1, int, __VA_ARGS__)
#define ERRNO_SHIM(...) SHIM_RETURNING(errno, int, __VA_ARGS__)

/* For a call that moves `size` bytes. */
#define TRANSFER_SHIM(name, parameters, arguments, ...)                         \
    STAND_IN(ssize_t, name, parameters) {                                       \
        static struct call call = {TEXT(name), .faults = {__VA_ARGS__, SHORT}}; \
        if (!may_transfer(&call, &size)) return -1;                             \
        PASS_ON(ssize_t, name, arguments);                                      \
    }

#define NO_DESCRIPTOR EMFILE, ENFILE, ENOMEM
#define NOT_NOW PASSING | EINTR, PASSING | EAGAIN

static bool may_transfer(struct call *call, size_t *size) {
    const int fault = strike(call);
    if (fault == SHORT) *size = shorten(*size);
    return fault == 0 || fault == SHORT;
}

/* ---- Memory ---- */

STAND_IN(void *, malloc, (size_t size)) {
    static struct call call = {"malloc", .faults = {ENOMEM}};
    return strike(&call) ? NULL : remember_block(REAL(malloc)(size));
}

STAND_IN(void *, realloc, (void *old, size_t size)) {
    static struct call call = {"realloc", .faults = {ENOMEM}};
    if (strike(&call)) return NULL;
    if (old && is_watched()) replace_block(old, NULL);
    return remember_block(REAL(realloc)(old, size));
}

STAND_IN(int, posix_memalign, (void **block, size_t alignment, size_t size)) {
    static struct call call = {"posix_memalign", .faults = {ENOMEM}};
    const int error = strike(&call) ? ENOMEM : REAL(posix_memalign)(block, alignment, size);
    if (!error) remember_block(*block);
    return error;
}

STAND_IN(void, free, (void *block)) {
    if (block && is_watched()) replace_block(block, NULL);
    REAL(free)(block);
}

bool old_kernel;

STAND_IN(void *, LARGE(mmap), (void *at, size_t size, int access, int flags, int fd, off_t from)) {
    static struct call call = {"mmap", .faults = {ENOMEM, EAGAIN}};
    if (strike(&call)) return MAP_FAILED;
    if (is_watched()) ADD(mappings, 1);
    PASS_ON(void *, LARGE(mmap), (at, size, access, flags, fd, from));
}

STAND_IN(int, munmap, (void *at, size_t size)) {
    if (is_watched()) ADD(mappings, -1);
    PASS_ON(int, munmap, (at, size));
}

STAND_IN(int, madvise, (void *at, size_t size, int advice)) {
    static struct call call = {"madvise", .faults = {HARMLESS | EINVAL, HARMLESS | ENOMEM}};
    if (old_kernel) errno = EINVAL;
    if (old_kernel || strike(&call)) return -1;
    PASS_ON(int, madvise, (at, size, advice));
}

SHIM(mprotect, (void *at, size_t size, int access), (at, size, access), ENOMEM)

/* ---- Threads ---- */

struct thread_start {
    void *(*run)(void *arg);
    void *arg;
};

_Thread_local bool is_library_thread;

static void *run_counted(void *arg) {
    is_library_thread = true;
    const struct thread_start start = *(struct thread_start *)arg;
    REAL(free)(arg);
    void *result = start.run(start.arg);
    atomic_fetch_sub(&running_threads, 1);
    return result;
}

STAND_IN(int, pthread_create,
         (pthread_t * thread, const pthread_attr_t *settings, void *(*run)(void *), void *arg)) {
    static struct call call = {"pthread_create", .faults = {EAGAIN}};
    if (strike(&call)) return errno;
    struct thread_start *start = REAL(malloc)(sizeof *start);
    *start = (struct thread_start){run, arg};
    ADD(unjoined_threads, 1);
    ADD(running_threads, 1);
    PASS_ON(int, pthread_create, (thread, settings, run_counted, start));
}

STAND_IN(int, pthread_join, (pthread_t thread, void **value)) {
    ADD(unjoined_threads, -1);
    PASS_ON(int, pthread_join, (thread, value));
}

STAND_IN(int, pthread_detach, (pthread_t thread)) {
    ADD(unjoined_threads, -1);
    PASS_ON(int, pthread_detach, (thread));
}

ERRNO_SHIM(pthread_mutex_init, (pthread_mutex_t * mutex, const pthread_mutexattr_t *settings),
           (mutex, settings), ENOMEM, EAGAIN)
ERRNO_SHIM(pthread_cond_init, (pthread_cond_t * condition, const pthread_condattr_t *settings),
           (condition, settings), ENOMEM, EAGAIN)

/* ---- Time and waiting ---- */

atomic_bool hurried;
atomic_int seconds_skipped;

STAND_IN(int, clock_gettime, (clockid_t clock, struct timespec *time)) {
    const int result = REAL(clock_gettime)(clock, time);
    if (is_watched()) time->tv_sec += ADD(seconds_skipped, GET(hurried));
    return result;
}

/* A poll of one descriptor needs none of the kernel's memory. The loop's wait may have many. */
STAND_IN(int, poll, (struct pollfd * fds, nfds_t count, int timeout)) {
    static struct call wait = {"poll", .faults = {ENOMEM, NOT_NOW}};
    static struct call look = {"poll, of one", .faults = {NOT_NOW}};
    const int fault = strike(count == 1 && (timeout == 0 || is_library_thread) ? &look : &wait);
    if (fault == ENOMEM) SET(hurried, true); /* only a timeout can now end what is under way */
    if (fault) return -1;
    PASS_ON(int, poll, (fds, count, timeout));
}

/* ---- Any descriptor ---- */

/* The descriptor is closed whatever the result. */
STAND_IN(int, close, (int fd)) {
    static struct call call = {"close", .faults = {EIO, HARMLESS | EINTR}};
    int result;
    SHELTERED(result = REAL(close)(fd));
    if (result < 0 && is_watched()) ADD(bad_closes, 1);
    return strike(&call) ? -1 : result;
}

STAND_IN(int, LARGE(fcntl), (int fd, int command, ...)) {
    static struct call call = {"fcntl", .faults = {EMFILE}};
    va_list rest;
    va_start(rest, command);
    const int value = command == F_GETFD || command == F_GETFL ? 0 : va_arg(rest, int);
    va_end(rest);
    if (command == F_DUPFD_CLOEXEC && strike(&call)) return -1;
    PASS_ON(int, LARGE(fcntl), (fd, command, value));
}

/* Loops pass connections through pipes in messages of this size, which a pipe never splits. */
enum { MESSAGE = 2 * sizeof(int) };

STAND_IN(ssize_t, read, (int fd, void *buffer, size_t size)) {
    static struct call file = {"read, of a file", .faults = {EIO, PASSING | EINTR, SHORT}};
    static struct call pipe = {"read, of a pipe or terminal", .faults = {NOT_NOW, SHORT}};
    static struct call other = {"read, of events", .faults = {NOT_NOW}};
    struct stat status = {0};
    if (is_watched()) SHELTERED(fstat(fd, &status));
    const bool is_pipe = (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode)) && size != MESSAGE;
    const bool is_file = S_ISREG(status.st_mode) && status.st_size > 0;
    if (!may_transfer(is_pipe ? &pipe : is_file ? &file : &other, &size)) return -1;
    PASS_ON(ssize_t, read, (fd, buffer, size));
}

STAND_IN(ssize_t, write, (int fd, const void *data, size_t size)) {
    static struct call text = {"write", .faults = {ENOSPC, NOT_NOW, SHORT}};
    static struct call message = {"write, of a message", .faults = {ENOSPC}};
    static struct call wake = {"write, to wake", .faults = {PASSING | EINTR}};
    static struct call file = {"write, to a file", .faults = {ENOSPC, PASSING | EINTR, SHORT}};
    struct stat status = {0};
    if (is_watched()) SHELTERED(fstat(fd, &status));
    const bool wakes = size == sizeof(uint64_t) ? memcmp(data, &(uint64_t){1}, size) == 0
                                                : size == 1 && !*(const char *)data;
    struct call *other = S_ISFIFO(status.st_mode) && size == MESSAGE ? &message : &text;
    if (!may_transfer(S_ISREG(status.st_mode) ? &file : wakes ? &wake : other, &size)) return -1;
    PASS_ON(ssize_t, write, (fd, data, size));
}

STAND_IN(ssize_t, writev, (int fd, const struct iovec *pieces, int count)) {
    static struct call call = {"writev", .faults = {EIO, EPIPE, NOT_NOW, SHORT}};
    struct iovec first = pieces[0];
    if (!may_transfer(&call, &first.iov_len)) return -1;
    const bool cut = first.iov_len < pieces[0].iov_len;
    PASS_ON(ssize_t, writev, (fd, cut ? &first : pieces, cut ? 1 : count));
}

SHIM(pipe, (int fds[2]), (fds), EMFILE, ENFILE)
SHIM(pipe2, (int fds[2], int flags), (fds, flags), EMFILE, ENFILE)

/* ---- Files ---- */

#define READ_MODE(flags)                                                \
    va_list rest;                                                       \
    va_start(rest, flags);                                              \
    const unsigned mode = (flags)&O_CREAT ? va_arg(rest, unsigned) : 0; \
    va_end(rest)

STAND_IN(int, LARGE(open), (const char *path, int flags, ...)) {
    static struct call call = {"open", .faults = {NO_DESCRIPTOR, EACCES, PASSING | EINTR}};
    static struct call in_child = {"open, with signals blocked", .faults = {NO_DESCRIPTOR}};
    READ_MODE(flags);
    if (strike(strcmp(path, "/proc/self/fd") == 0 ? &in_child : &call)) return -1;
    PASS_ON(int, LARGE(open), (path, flags, mode));
}

STAND_IN(int, LARGE(openat), (int at, const char *path, int flags, ...)) {
    static struct call call = {"openat", .faults = {NO_DESCRIPTOR, ENOSPC, PASSING | EINTR}};
    READ_MODE(flags);
    if (strike(&call)) return -1;
    PASS_ON(int, LARGE(openat), (at, path, flags, mode));
}

TRANSFER_SHIM(LARGE(pread), (int fd, void *buffer, size_t size, off_t at), (fd, buffer, size, at),
              EIO, PASSING | EINTR)
TRANSFER_SHIM(LARGE(pwrite), (int fd, const void *data, size_t size, off_t at),
              (fd, data, size, at), ENOSPC, EIO, PASSING | EINTR)
SHIM(LARGE(stat), (const char *path, struct stat *status), (path, status), ENOMEM)
SHIM(LARGE(lstat), (const char *path, struct stat *status), (path, status), ENOMEM)
SHIM(LARGE(fstat), (int fd, struct stat *status), (fd, status), ENOMEM)
SHIM(LARGE(fstatat), (int at, const char *path, struct stat *status, int flags),
     (at, path, status, flags), ENOMEM)
SHIM(LARGE(ftruncate), (int fd, off_t size), (fd, size), EIO, PASSING | EINTR)
SHIM(chmod, (const char *path, mode_t mode), (path, mode), ENOMEM)
SHIM(fchmod, (int fd, mode_t mode), (fd, mode), EIO)
SHIM(fchown, (int fd, uid_t user, gid_t group), (fd, user, group), HARMLESS | EPERM)
SHIM(chown, (const char *path, uid_t user, gid_t group), (path, user, group), EIO)
SHIM(futimens, (int fd, const struct timespec times[2]), (fd, times), EIO)
SHIM(utimensat, (int at, const char *path, const struct timespec times[2], int flags),
     (at, path, times, flags), EIO)
SHIM(linkat, (int at, const char *from, int to_at, const char *to, int flags),
     (at, from, to_at, to, flags), ENOSPC)
SHIM(symlink, (const char *target, const char *path), (target, path), ENOSPC)
SHIM(rmdir, (const char *path), (path), EIO)
SHIM(LARGE(mkostemp), (char *pattern, int flags), (pattern, flags), EMFILE, ENOSPC)
SHIM_RETURNING(NULL, char *, mkdtemp, (char *pattern), (pattern), ENOSPC)
SHIM(mkdir, (const char *path, mode_t mode), (path, mode), ENOSPC)
SHIM(rename, (const char *from, const char *to), (from, to), ENOSPC)
SHIM(renameat, (int at, const char *from, int to_at, const char *to), (at, from, to_at, to), ENOSPC)
SHIM(unlink, (const char *path), (path), EIO)
SHIM(unlinkat, (int at, const char *path, int flags), (at, path, flags), EIO)
SHIM_RETURNING(-1, ssize_t, readlinkat, (int at, const char *path, char *text, size_t size),
               (at, path, text, size), ENOMEM, EIO)
SHIM_RETURNING(NULL, char *, getcwd, (char *path, size_t size), (path, size), ENOMEM)
SHIM_RETURNING(NULL, char *, realpath, (const char *path, char *whole), (path, whole), ENOMEM)
SHIM_RETURNING(NULL, DIR *, fdopendir, (int fd), (fd), ENOMEM)
SHIM_RETURNING(NULL, struct dirent *, LARGE(readdir), (DIR * directory), (directory), EIO)

/* Nothing here needs to be durable, and a disk is slow. */
int __wrap_fsync(int fd) {
    static struct call call = {"fsync", .faults = {EIO, ENOSPC, PASSING | EINTR}};
    return strike(&call) ? -1 : 0;
}

int __wrap_fdatasync(int fd) {
    return __wrap_fsync(fd);
}

/* ---- Sockets ---- */

SHIM(socket, (int family, int type, int protocol), (family, type, protocol), NO_DESCRIPTOR, ENOBUFS)
SHIM(socketpair, (int family, int type, int protocol, int fds[2]), (family, type, protocol, fds),
     EMFILE, ENFILE)
SHIM(bind, (int fd, const struct sockaddr *address, socklen_t size), (fd, address, size), ENOMEM,
     EADDRINUSE)
SHIM(listen, (int fd, int backlog), (fd, backlog), EADDRINUSE)
SHIM(accept4, (int fd, struct sockaddr *address, socklen_t *size, int flags),
     (fd, address, size, flags), EMFILE, ENOBUFS, NOT_NOW, PASSING | ECONNABORTED)
SHIM(setsockopt, (int fd, int level, int name, const void *value, socklen_t size),
     (fd, level, name, value, size), ENOMEM)
SHIM(getsockopt, (int fd, int level, int name, void *value, socklen_t *size),
     (fd, level, name, value, size), ENOBUFS)
SHIM(getsockname, (int fd, struct sockaddr *address, socklen_t *size), (fd, address, size), ENOBUFS)
SHIM(getpeername, (int fd, struct sockaddr *address, socklen_t *size), (fd, address, size), ENOBUFS)
SHIM_RETURNING(0, unsigned, if_nametoindex, (const char *name), (name), EMFILE, ENOMEM)
SHIM_RETURNING(NULL, char *, if_indextoname, (unsigned index, char *name), (index, name), EMFILE)
TRANSFER_SHIM(recv, (int fd, void *buffer, size_t size, int flags), (fd, buffer, size, flags),
              ECONNRESET, ENOMEM, NOT_NOW)
TRANSFER_SHIM(send, (int fd, const void *data, size_t size, int flags), (fd, data, size, flags),
              EPIPE, PASSING | ENOBUFS, NOT_NOW)
SHIM_RETURNING(-1, ssize_t, sendto,
               (int fd, const void *data, size_t size, int flags, const struct sockaddr *to,
                socklen_t to_size),
               (fd, data, size, flags, to, to_size), ENOBUFS, ECONNREFUSED, NOT_NOW)
SHIM_RETURNING(-1, ssize_t, recvmsg, (int fd, struct msghdr *message, int flags),
               (fd, message, flags), ENOMEM, NOT_NOW)

static bool is_stream(int fd) {
    int type = 0;
    SHELTERED(getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}));
    return type == SOCK_STREAM;
}

STAND_IN(ssize_t, sendmsg, (int fd, const struct msghdr *message, int flags)) {
    static struct call on_stream = {"sendmsg",
                                    .faults = {PASSING | ENOBUFS, ENOMEM, NOT_NOW, SHORT}};
    static struct call on_datagrams = {"sendmsg", .faults = {ENOBUFS, ENOMEM, NOT_NOW, SHORT}};
    struct iovec first = message->msg_iov[0];
    if (!may_transfer(is_stream(fd) ? &on_stream : &on_datagrams, &first.iov_len)) return -1;
    struct msghdr cut = *message;
    if (first.iov_len < message->msg_iov[0].iov_len && is_stream(fd)) {
        cut.msg_iov = &first;
        cut.msg_iovlen = 1;
    }
    PASS_ON(ssize_t, sendmsg, (fd, &cut, flags));
}

/* A stream's connection goes ahead in spite of EINTR. The probe of a socket file needs nothing that
 * could run out. */
STAND_IN(int, connect, (int fd, const struct sockaddr *address, socklen_t size)) {
    static struct call call = {"connect", .faults = {ECONNREFUSED, EADDRNOTAVAIL, PASSING | EINTR}};
    const bool is_probe = is_watched() && address->sa_family == AF_UNIX && !is_stream(fd);
    const int fault = is_probe ? 0 : strike(&call);
    if (fault && !(fault & PASSING)) return -1;
    int result;
    SHELTERED(result = REAL(connect)(fd, address, size));
    if (!fault || !is_stream(fd)) return result;
    errno = EINTR;
    return -1;
}

/* ---- The resolver: every name is 127.0.0.1, every service port 7, and every address "mock" ----
 */

static int resolver_failure(void) {
    return errno == ENOMEM ? EAI_MEMORY : errno == EMFILE ? EAI_NONAME : EAI_SYSTEM;
}

int __wrap_getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                       struct addrinfo **list) {
    static struct call call = {"getaddrinfo", .faults = {NO_DESCRIPTOR}};
    if (strike(&call)) return resolver_failure();
    struct answer {
        struct addrinfo entry;
        struct sockaddr_in address;
    } *answer = remember_block(REAL(malloc)(sizeof *answer));
    *answer = (struct answer){{.ai_family = AF_INET,
                               .ai_addr = (struct sockaddr *)&answer->address,
                               .ai_addrlen = sizeof answer->address},
                              {.sin_family = AF_INET,
                               .sin_port = htons(service ? 7 : 0),
                               .sin_addr.s_addr = htonl(INADDR_LOOPBACK)}};
    *list = &answer->entry;
    return 0;
}

void __wrap_freeaddrinfo(struct addrinfo *list) {
    WRAP(free)(list);
}

int __wrap_getnameinfo(const struct sockaddr *address, socklen_t size, char *name, socklen_t room,
                       char *service, socklen_t service_room, int flags) {
    static struct call call = {"getnameinfo", .faults = {NO_DESCRIPTOR}};
    if (strike(&call)) return resolver_failure();
    (void)snprintf(name, room, "mock");
    return 0;
}

/* ---- Processes and terminals ---- */

typedef posix_spawn_file_actions_t spawn_actions;

ERRNO_SHIM(posix_spawn,
           (pid_t * pid, const char *path, const spawn_actions *actions,
            const posix_spawnattr_t *settings, char *const argv[], char *const environment[]),
           (pid, path, actions, settings, argv, environment), EAGAIN, ENOMEM)
ERRNO_SHIM(posix_spawnattr_init, (posix_spawnattr_t * settings), (settings), ENOMEM)
ERRNO_SHIM(posix_spawn_file_actions_init, (spawn_actions * actions), (actions), ENOMEM)
ERRNO_SHIM(posix_spawn_file_actions_adddup2, (spawn_actions * actions, int from, int to),
           (actions, from, to), ENOMEM)
#ifdef LOOP_HAVE_KQUEUE
ERRNO_SHIM(posix_spawn_file_actions_addchdir_np, (spawn_actions * actions, const char *path),
           (actions, path), ENOMEM)
#endif
SHIM(posix_openpt, (int flags), (flags), EMFILE, EAGAIN)
SHIM(grantpt, (int fd), (fd), EACCES)
SHIM(dup2, (int from, int to), (from, to), EMFILE)
SHIM(setsid, (void), (), EPERM)
SHIM(setpgid, (pid_t pid, pid_t group), (pid, group), EPERM)
SHIM(chdir, (const char *path), (path), EIO)
SHIM(waitid, (idtype_t type, id_t id, siginfo_t *info, int flags), (type, id, info, flags),
     PASSING | EINTR)
SHIM(waitpid, (pid_t pid, int *status, int flags), (pid, status, flags), PASSING | EINTR)
SHIM(tcgetattr, (int fd, struct termios *settings), (fd, settings), EIO)
SHIM(tcsetattr, (int fd, int when, const struct termios *settings), (fd, when, settings), EIO,
     PASSING | EINTR)
/* Only a forked child asks for a controlling terminal, and its faults could not be counted. */
STAND_IN(int, ioctl, (int fd, unsigned long request, void *value)) {
    static struct call call = {"ioctl", .faults = {EIO}};
    if (request != TIOCSCTTY && strike(&call)) return -1;
    PASS_ON(int, ioctl, (fd, request, value));
}
ERRNO_SHIM(ttyname_r, (int fd, char *name, size_t size), (fd, name, size), HARMLESS | ENODEV)

/* The real call needs privilege, so the child keeps its groups. */
int __wrap_setgroups(size_t count, const gid_t *groups) {
    static struct call call = {"setgroups", .faults = {ENOMEM}};
    return strike(&call) ? -1 : 0;
}

/* ---- Each system's own ---- */

#ifdef LOOP_HAVE_KQUEUE
#include <sys/event.h>

SHIM(kqueue, (void), (), NO_DESCRIPTOR)

STAND_IN(int, kevent,
         (int queue, const struct kevent *changes, int count, struct kevent *events, int room,
          const struct timespec *timeout)) {
    static struct call add = {"kevent, to add", .faults = {ENOMEM}};
    static struct call wait = {"kevent, to wait", .faults = {PASSING | EINTR}};
    if (count == 0 ? strike(&wait) : changes->flags & EV_ADD && strike(&add)) return -1;
    PASS_ON(int, kevent, (queue, changes, count, events, room, timeout));
}
#endif

#ifdef __linux__
#include "base/syscall_linux.h"
#include <sys/epoll.h>

SHIM(epoll_create1, (int flags), (flags), NO_DESCRIPTOR)
SHIM(epoll_wait, (int set, struct epoll_event *events, int room, int timeout),
     (set, events, room, timeout), PASSING | EINTR)
SHIM(ppoll, (struct pollfd * fds, nfds_t count, const struct timespec *time, const sigset_t *mask),
     (fds, count, time, mask), PASSING | EINTR)
SHIM(eventfd, (unsigned value, int flags), (value, flags), NO_DESCRIPTOR)
SHIM(timerfd_create, (int clock, int flags), (clock, flags), NO_DESCRIPTOR)
SHIM(inotify_init1, (int flags), (flags), NO_DESCRIPTOR)
SHIM(inotify_add_watch, (int fd, const char *path, uint32_t mask), (fd, path, mask), ENOSPC, ENOMEM)
SHIM_RETURNING(-1, ssize_t, listxattr, (const char *path, char *names, size_t size),
               (path, names, size), EIO)
TRANSFER_SHIM(copy_file_range,
              (int from, off_t *at, int to, off_t *to_at, size_t size, unsigned flags),
              (from, at, to, to_at, size, flags), HARMLESS | EXDEV, HARMLESS | ENOSYS)
SHIM(sched_getaffinity, (pid_t pid, size_t size, cpu_set_t *set), (pid, size, set),
     HARMLESS | EINVAL)
SHIM(recvmmsg, (int fd, struct mmsghdr *messages, unsigned count, int flags, struct timespec *time),
     (fd, messages, count, flags, time), ENOMEM, ECONNREFUSED, NOT_NOW)
TRANSFER_SHIM(LARGE(sendfile), (int to, int from, off_t *at, size_t size), (to, from, at, size),
              HARMLESS | EINVAL, HARMLESS | ENOMEM, HARMLESS | EAGAIN, HARMLESS | EINTR)

TRANSFER_SHIM(splice, (int from, loff_t *at, int to, loff_t *to_at, size_t size, unsigned flags),
              (from, at, to, to_at, size, flags), HARMLESS | EINVAL, HARMLESS | ENOMEM,
              HARMLESS | EAGAIN, ECONNRESET)

STAND_IN(int, sendmmsg, (int fd, struct mmsghdr *messages, unsigned count, int flags)) {
    static struct call call = {"sendmmsg", .faults = {ENOBUFS, NOT_NOW, SHORT}};
    size_t allowed = count;
    if (!may_transfer(&call, &allowed)) return -1;
    PASS_ON(int, sendmmsg, (fd, messages, (unsigned)allowed, flags));
}

STAND_IN(int, epoll_ctl, (int set, int operation, int fd, struct epoll_event *event)) {
    static struct call call = {"epoll_ctl", .faults = {ENOMEM, ENOSPC}};
    if (operation != EPOLL_CTL_DEL && strike(&call)) return -1;
    PASS_ON(int, epoll_ctl, (set, operation, fd, event));
}

#ifdef SYS_setresuid32
enum { SET_GROUPS = SYS_setgroups32, SET_GIDS = SYS_setresgid32, SET_UIDS = SYS_setresuid32 };
#else
enum { SET_GROUPS = SYS_setgroups, SET_GIDS = SYS_setresgid, SET_UIDS = SYS_setresuid };
#endif

/* A new child makes its calls this way. The library's other such calls are optional. */
STAND_IN(long, syscall, (long number, long a, long b, long c, long d, long e, long f)) {
    static struct call required = {"syscall, in a child", .faults = {ENOMEM}};
    static struct call open = {"pidfd_open", .faults = {HARMLESS | EMFILE, HARMLESS | ENOSYS}};
    static struct call other = {"syscall",
                                .faults = {HARMLESS | ENOSYS, HARMLESS | EPERM, PASSING | EINTR}};
    if (number == SET_GROUPS) return __wrap_setgroups(0, NULL);
    if (number == SET_GIDS || number == SET_UIDS || number == SYS_getdents64)
        return strike(&required) ? -1 : REAL(syscall)(number, a, b, c, d, e, f);
    const bool is_missing = old_kernel && is_watched();
    if (is_missing) errno = ENOSYS;
    if (is_missing || strike(number == SYS_pidfd_open ? &open : &other)) return -1;
    PASS_ON(long, syscall, (number, a, b, c, d, e, f));
}
#endif
