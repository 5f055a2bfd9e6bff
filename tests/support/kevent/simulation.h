/* What the parts of the simulation share. A queue is an epoll set, so a host can wait on it. */
#ifndef SIMULATION_H
#define SIMULATION_H

#include <stdbool.h>
#include <sys/event.h>
#include <sys/types.h>

struct queue;

/* ---- systems.c ---- */

enum system { MACOS = 1, FREEBSD = 2, NETBSD = 4 };

/* Whether LOOP_SIMULATED_SYSTEM names one of these systems. The default is macOS. */
bool simulates(unsigned systems);

/* Linux's events for fd, without waiting. */
short plain_poll(int fd, short events);

/* Whether fd is a pipe, as opposed to a named FIFO or anything else. */
bool is_unnamed_pipe(int fd);

/* Whether kqueue and poll never report that the other end of fd has closed. */
bool ends_silently(int fd);

int unread_bytes_of(int fd);

/* fcntl, for a descriptor that is not a queue. */
int system_fcntl(int fd, int command, long argument);

/* ---- filters.c ---- */

/* One registration: the kernel's "knote". */
struct note {
    struct kevent wanted;
    const struct filter *filter;
    int source;        /* the descriptor through which epoll tells of it */
    bool owns_source;  /* it was opened for this note, and is closed with it */
    uint32_t interest; /* the epoll events to ask of it */
    mode_t mode;       /* of the file, if the ident is a descriptor */
    bool is_silent;    /* it does not fire when the other end closes */
    struct vnode {
        int watch, parent_watch; /* in the queue's inotify */
        off_t size;
        nlink_t links;
        unsigned fired; /* NOTE_ bits that are yet to be cleared */
    } vnode;
    struct queue *queue;
    struct note *next;
};

struct filter {
    short id;
    bool takes_descriptor; /* closing the ident removes the note */

    /* Sets a new note's source and interest. Returns 0 or an errno. */
    int (*attach)(struct note *note);

    /* Given the source's epoll events, says whether the note fires, and fills in the event. */
    bool (*collect)(struct note *note, uint32_t ready, struct kevent *event);

    /* The note has left its queue. It may be NULL. */
    void (*detach)(const struct note *note);
};

/* NULL if there is no such filter. */
const struct filter *find_filter(short id);

/* Makes a new descriptor the note's source. Returns 0 or an errno. */
int own_source(struct note *note, int fd);

/* Moves a new descriptor clear of the standard streams. */
int above_standard_streams(int fd);

/* ---- vnode.c ---- */

int attach_vnode(struct note *note);
bool collect_vnode(struct note *note, uint32_t ready, struct kevent *event);
void detach_vnode(const struct note *note);

/* Opens the queue's inotify, if it has none. Returns 0 or an errno. */
int start_following_files(struct queue *queue, int set);

/* Fires the notes of the files that have changed. */
void follow_files(struct queue *queue);

/* ---- queue.c: call these with the lock held ---- */

enum { BUCKETS = 1024 };

struct queue {
    struct note *buckets[BUCKETS]; /* by ident */
    int inotify;                   /* or 0 */
};

/* Returns 0 or an errno. `set` is any descriptor of the queue. */
int queue_change(struct queue *queue, int set, const struct kevent *change);

/* Takes up to `room` pending events, without waiting. */
int queue_collect(struct queue *queue, int set, struct kevent *events, int room);

void queue_forget_descriptor(struct queue *queue, int set, int fd);

/* Leaves the epoll set as it is, since a parent process may share it. */
void queue_free(struct queue *queue);

/* ---- descriptors.c ---- */

void lock_simulation(void);
void unlock_simulation(void);

/* Records that fd is a descriptor of the queue. The last one to be closed frees the queue. */
void name_queue(int fd, struct queue *queue);

/* NULL if fd is not a queue. */
struct queue *find_queue(int fd);

bool is_open_descriptor(uintptr_t ident);

/* libc's own, which tell the simulation nothing. */
int plain_close(int fd);
int plain_fcntl(int fd, int command, long argument);

/* Zeroed memory. The simulation aborts without it. */
void *allocate(size_t size);

#endif
