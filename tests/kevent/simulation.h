/* What the parts of the simulation share. A queue is an epoll set, so a host can wait on it. */
#ifndef SIMULATION_H
#define SIMULATION_H

#include <stdbool.h>
#include <sys/event.h>
#include <sys/types.h>

/* ---- filters.c ---- */

/* One registration: the kernel's "knote". */
struct note {
    struct kevent wanted;
    const struct filter *filter;
    int source;        /* the descriptor through which epoll tells of it */
    bool owns_source;  /* it was opened for this note, and is closed with it */
    uint32_t interest; /* the epoll events to ask of it */
    mode_t mode;       /* of the file, if the ident is a descriptor */
    struct note *next;
};

struct filter {
    short id;
    bool takes_descriptor; /* closing the ident removes the note */

    /* Gives a new note its source and interest. Returns 0 or an errno. */
    int (*attach)(struct note *note);

    /* Given the source's epoll events, says whether the note fires, and fills in the event. */
    bool (*collect)(const struct note *note, uint32_t ready, struct kevent *event);
};

/* NULL if there is no such filter. */
const struct filter *find_filter(short id);

/* ---- queue.c: call these with the lock held ---- */

enum { BUCKETS = 1024 };

struct queue {
    struct note *buckets[BUCKETS]; /* by ident */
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
