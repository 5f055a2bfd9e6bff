/* Follows the process's descriptor table, by standing in front of the calls that change it. A
 * close inside libc, such as that of fclose, goes unseen. */
#include "simulation.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

struct name {
    int fd;
    struct queue *queue;
    struct name *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct name *names;

void lock_simulation(void) {
    pthread_mutex_lock(&lock);
}

void unlock_simulation(void) {
    pthread_mutex_unlock(&lock);
}

int plain_close(int fd) {
    return (int)syscall(SYS_close, fd);
}

int plain_fcntl(int fd, int command, long argument) {
    return (int)syscall(SYS_fcntl, fd, command, argument);
}

bool is_open_descriptor(uintptr_t ident) {
    return ident <= INT_MAX && plain_fcntl((int)ident, F_GETFD, 0) >= 0;
}

void *allocate(size_t size) {
    void *block = calloc(1, size);
    if (!block) abort();
    return block;
}

void name_queue(int fd, struct queue *queue) {
    struct name *name = allocate(sizeof *name);
    *name = (struct name){.fd = fd, .queue = queue, .next = names};
    names = name;
}

struct queue *find_queue(int fd) {
    for (const struct name *name = names; name; name = name->next)
        if (name->fd == fd) return name->queue;
    return NULL;
}

static void drop_name(struct name **link) {
    struct name *dropped = *link;
    struct queue *queue = dropped->queue;
    *link = dropped->next;
    free(dropped);
    for (const struct name *name = names; name; name = name->next)
        if (name->queue == queue) return;
    queue_free(queue);
}

static void before_close(int fd) {
    lock_simulation();
    for (struct name **link = &names; *link;) {
        if ((*link)->fd == fd) {
            drop_name(link);
        } else {
            queue_forget_descriptor((*link)->queue, (*link)->fd, fd);
            link = &(*link)->next;
        }
    }
    unlock_simulation();
}

static int after_duplicate(int original, int copy) {
    if (copy < 0) return copy;
    lock_simulation();
    struct queue *queue = find_queue(original);
    if (queue) name_queue(copy, queue);
    unlock_simulation();
    return copy;
}

int close(int fd) {
    int saved = errno;
    before_close(fd);
    errno = saved;
    return plain_close(fd);
}

int dup(int fd) {
    return after_duplicate(fd, plain_fcntl(fd, F_DUPFD, 0));
}

int dup2(int fd, int target) {
    if (plain_fcntl(fd, F_GETFD, 0) < 0) return -1;
    if (fd == target) return target;
    before_close(target);
    return after_duplicate(fd, (int)syscall(SYS_dup3, fd, target, 0));
}

int fcntl(int fd, int command, ...) {
    va_list rest;
    va_start(rest, command);
    int result = system_fcntl(fd, command, va_arg(rest, long));
    va_end(rest);
    return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? after_duplicate(fd, result) : result;
}

int fcntl64(int fd, int command, ...) __attribute__((alias("fcntl")));

/* A child inherits no queue: the numbers are free there. */
static void close_queues_in_child(void) {
    while (names) {
        plain_close(names->fd);
        drop_name(&names);
    }
    unlock_simulation();
}

/* Registered before main, so that in a child it runs ahead of the program's own handlers. */
__attribute__((constructor)) static void follow_forks(void) {
    if (pthread_atfork(lock_simulation, unlock_simulation, close_queues_in_child) != 0) abort();
}
