/* A queue for each descriptor or path that is in use. This is the file layer's state in a loop. */
#include "fs/order.h"

#include "base/descriptor.h"
#include "base/table.h"
#include "future/waiter.h"

#include <fcntl.h>
#include <string.h>

/* A ticket is compared with every one that is running in its queue, so their number is bounded. */
enum { MOST_RUNNING = 64 };

struct files {
    struct loop__layer layer;
    struct loop__table by_key;
    struct loop__link queues;
    struct loop__link waiters;
};

struct queue {
    struct loop__object object;
    struct loop__entry entry;
    struct loop__link link;
    struct loop__link waiting, running;
    struct loop__link sending; /* these have started too, but only a close waits for them */
    struct loop__deferred advance;
    unsigned writers;
    int fd_to_close; /* or -1 */
};
LOOP__ASSERT_FITS(struct queue, LOOP__LARGE_SLOT);

/* A call's place in a queue. It is apart from its job, which a fork may free without notice. */
struct loop__ticket {
    struct loop__object object;
    struct loop__link link;
    struct queue *queue;
    struct loop__ticket **holder; /* which is set to NULL when the ticket ends */
    struct loop__file_claim claim;
    struct loop__job *job;     /* or NULL for a send */
    struct loop__future *gate; /* which a waiting send waits for */
    bool is_waiting;
};

struct ordered_future {
    struct loop__job_future base;
    struct loop__ticket *tickets[LOOP__MOST_CLAIMS]; /* each may be NULL */
};
LOOP__ASSERT_FITS(struct ordered_future, LOOP__LARGE_SLOT);

static struct files *files_of(const loop_t *loop) {
    return loop__layer_find(loop, LOOP__FILE_LAYER);
}

static struct loop__ticket *ticket_at(struct loop__link *link) {
    return LOOP__CONTAINER_OF(link, struct loop__ticket, link);
}

static struct loop__ticket **tickets_of(struct loop__future *future) {
    return ((struct ordered_future *)future)->tickets;
}

uint64_t loop__key_of_path(const char *path) {
    size_t end = strlen(path);
    while (end > 0 && path[end - 1] == '/') end--;
    size_t start = end;
    while (start > 0 && path[start - 1] != '/') start--;
    return loop__hash_bytes(0, path + start, end - start) | UINT64_C(1) << 63;
}

static struct queue *find_queue(const loop_t *loop, uint64_t key) {
    const struct files *files = files_of(loop);
    struct loop__entry *entry =
        files && files->by_key.count ? loop__table_find(&files->by_key, key) : NULL;
    return entry ? LOOP__CONTAINER_OF(entry, struct queue, entry) : NULL;
}

/* ---- Starting and ending tickets ---- */

static bool writes(const struct loop__file_claim *claim) {
    return claim->access == LOOP__WRITES || claim->access == LOOP__CLOSES;
}

static int64_t end_of(const struct loop__file_claim *claim) {
    return claim->access == LOOP__WRITES ? claim->end : INT64_MAX;
}

static bool overlap(const struct loop__file_claim *first, const struct loop__file_claim *second) {
    return first->start < end_of(second) && second->start < end_of(first);
}

/* On Linux, a write to such a descriptor goes to the end of the file, whatever its offset. */
static bool is_appending(int fd) {
    return fcntl(fd, F_GETFL) & O_APPEND;
}

/* Claims on a path always overlap, so only claims on a descriptor can rely on their offsets. */
static bool can_run_now(const struct queue *queue, const struct loop__file_claim *claim) {
    int running = 0;
    bool relies_on_offsets = false;
    for (struct loop__link *link = queue->running.next; link != &queue->running;
         link = link->next) {
        const struct loop__file_claim *earlier = &ticket_at(link)->claim;
        if (++running == MOST_RUNNING) return false;
        if (!writes(earlier) && claim->access == LOOP__READS) continue;
        if (overlap(earlier, claim)) return false;
        relies_on_offsets = true;
    }
    return !relies_on_offsets || !is_appending((int)claim->key);
}

/* Returns false if the ticket must go on waiting. */
static bool try_to_start(struct loop__ticket *ticket) {
    struct queue *queue = ticket->queue;
    if (queue->waiting.next != &ticket->link) return false;
    if (ticket->claim.access == LOOP__CLOSES && !loop__list_empty(&queue->sending)) return false;
    if (!can_run_now(queue, &ticket->claim)) return false;
    ticket->is_waiting = false;
    loop__list_cut(&ticket->link);
    loop__list_append(ticket->job ? &queue->running : &queue->sending, &ticket->link);
    return true;
}

static bool job_is_waiting(struct loop__future *future) {
    struct loop__ticket **tickets = tickets_of(future);
    for (int i = 0; i < LOOP__MOST_CLAIMS; i++) {
        if (tickets[i] && tickets[i]->is_waiting) return true;
    }
    return false;
}

static void open_gate(loop_t *loop, const struct loop__ticket *ticket, int result) {
    if (!loop__is_settled(ticket->gate)) loop__settle(loop, ticket->gate, result);
}

static void advance(loop_t *loop, struct loop__deferred *deferred) {
    const struct queue *queue = LOOP__CONTAINER_OF(deferred, struct queue, advance);
    while (!loop__list_empty(&queue->waiting)) {
        struct loop__ticket *ticket = ticket_at(queue->waiting.next);
        if (!try_to_start(ticket)) return;
        if (!ticket->job) {
            open_gate(loop, ticket, 0);
        } else if (!job_is_waiting(ticket->job->future)) {
            loop__job_start_held(loop, ticket->job);
        }
    }
}

/* The next tickets start a moment later, since this may be called while the pool recovers from a
 * fork. */
void loop__ticket_end(loop_t *loop, struct loop__ticket *ticket) {
    if (!ticket) return;
    struct queue *queue = ticket->queue;
    if (ticket->holder) *ticket->holder = NULL;
    queue->writers -= writes(&ticket->claim);
    loop__list_cut(&ticket->link);
    loop__object_free(loop, &ticket->object);

    if (!loop__list_empty(&queue->waiting)) {
        loop__defer(loop, &queue->advance);
    } else if (loop__list_empty(&queue->running) && loop__list_empty(&queue->sending)) {
        loop__close_descriptor(&queue->fd_to_close);
        loop__table_remove(&files_of(loop)->by_key, &queue->entry);
        loop__list_cut(&queue->link);
        loop__list_cut(&queue->advance.link);
        loop__object_free(loop, &queue->object);
    }
}

/* ---- The layer ---- */

struct loop__link *loop__file_waiters(const loop_t *loop) {
    return &files_of(loop)->waiters;
}

static void abandon_one_ticket(loop_t *loop, const struct queue *queue) {
    if (loop__list_empty(&queue->waiting)) {
        const struct loop__link *started =
            loop__list_empty(&queue->running) ? &queue->sending : &queue->running;
        loop__ticket_end(loop, ticket_at(started->next));
        return;
    }
    struct loop__ticket *ticket = ticket_at(queue->waiting.next);
    if (ticket->job) {
        loop__job_cancel_held(loop, ticket->job);
    } else {
        open_gate(loop, ticket, -ECANCELED);
        loop__ticket_end(loop, ticket);
    }
}

/* The child does nothing that its parent began. The pool cancels the jobs that it was given. */
static void after_fork(loop_t *loop, struct loop__layer *layer) {
    const struct files *files = (struct files *)layer;
    while (!loop__list_empty(&files->queues)) {
        abandon_one_ticket(loop, LOOP__CONTAINER_OF(files->queues.next, struct queue, link));
    }
    while (!loop__list_empty(&files->waiters))
        loop__interrupt(loop, loop__waiter_first(&files->waiters));
}

static void destroy(loop_t *loop, struct loop__layer *layer) {
    struct files *files = (struct files *)layer;
    LOOP__ASSERT(loop__list_empty(&files->queues));
    loop__table_free(&files->by_key, loop__allocator_of(loop));
}

static unsigned count_writers(struct loop__link *tickets, bool are_waiting) {
    unsigned writers = 0;
    for (struct loop__link *link = tickets->next; link != tickets; link = link->next) {
        const struct loop__ticket *ticket = ticket_at(link);
        LOOP__ASSERT(ticket->is_waiting == are_waiting && *ticket->holder == ticket);
        writers += writes(&ticket->claim);
    }
    return writers;
}

static bool is_sound(const loop_t *loop, struct queue *queue) {
    const bool will_move = !loop__list_empty(&queue->running) ||
                           !loop__list_empty(&queue->sending) ||
                           !loop__list_empty(&queue->advance.link);
    const unsigned writers =
        count_writers(&queue->running, false) + count_writers(&queue->waiting, true);
    return will_move && writers == queue->writers && find_queue(loop, queue->entry.key) == queue;
}

static void check(loop_t *loop, struct loop__layer *layer) {
    struct files *files = (struct files *)layer;
    for (struct loop__link *link = files->queues.next; link != &files->queues; link = link->next) {
        LOOP__ASSERT(is_sound(loop, LOOP__CONTAINER_OF(link, struct queue, link)));
    }
}

static struct queue *new_queue(loop_t *loop, uint64_t key) {
    static const struct loop__layer_ops layer = {.key = LOOP__FILE_LAYER,
                                                 .size = sizeof(struct files),
                                                 .after_fork = after_fork,
                                                 .destroy = destroy,
                                                 .check = LOOP__IF_CHECKING(check)};
    struct files *files = files_of(loop);
    if (!files) {
        files = loop__layer_add(loop, &layer);
        if (!files) return NULL;
        loop__list_init(&files->queues);
        loop__list_init(&files->waiters);
    }
    struct queue *queue = loop__object_new(loop, sizeof *queue);
    if (!queue) return NULL;
    queue->entry.key = key;
    queue->writers = 0;
    queue->fd_to_close = -1;
    queue->advance.run = advance;
    loop__list_init(&queue->advance.link);
    loop__list_init(&queue->waiting);
    loop__list_init(&queue->running);
    loop__list_init(&queue->sending);
    loop__list_append(&files->queues, &queue->link);
    loop__table_add(&files->by_key, loop__allocator_of(loop), &queue->entry);
    return queue;
}

/* Returns a ticket at the end of the queue, or NULL. */
static struct loop__ticket *new_ticket(loop_t *loop, const struct loop__file_claim *claim) {
    struct loop__ticket *ticket = loop__object_new(loop, sizeof *ticket);
    if (!ticket) return NULL;
    ticket->queue = find_queue(loop, claim->key);
    if (!ticket->queue) ticket->queue = new_queue(loop, claim->key);
    if (!ticket->queue) {
        loop__object_free(loop, &ticket->object);
        return NULL;
    }
    ticket->holder = NULL;
    ticket->job = NULL;
    ticket->claim = *claim;
    ticket->is_waiting = true;
    ticket->queue->writers += writes(claim);
    loop__list_append(&ticket->queue->waiting, &ticket->link);
    return ticket;
}

/* ---- Jobs ---- */

static void end_tickets(loop_t *loop, struct loop__ticket **tickets) {
    for (int i = 0; i < LOOP__MOST_CLAIMS; i++) loop__ticket_end(loop, tickets[i]);
}

/* A job joins all of its queues at once, so the oldest job never waits for a younger one. */
int loop__order_job_new(loop_t *loop, const struct loop__job_type *type, size_t size,
                        const struct loop__file_claim claims[LOOP__MOST_CLAIMS],
                        struct loop__job **job) {
    struct loop__ticket *tickets[LOOP__MOST_CLAIMS] = {0};
    int result = loop__admit(loop, true);
    for (int i = 0; i < LOOP__MOST_CLAIMS && result >= 0; i++) {
        if (claims[i].access == LOOP__UNORDERED) continue;
        tickets[i] = new_ticket(loop, &claims[i]);
        if (!tickets[i]) result = -ENOMEM;
    }
    if (result >= 0) result = loop__job_new(loop, type, size, job);
    if (result < 0) {
        end_tickets(loop, tickets);
        return result;
    }
    struct loop__ticket **holders = tickets_of((*job)->future);
    for (int i = 0; i < LOOP__MOST_CLAIMS; i++) {
        holders[i] = tickets[i];
        if (!tickets[i]) continue;
        tickets[i]->holder = &holders[i];
        tickets[i]->job = *job;
    }
    return 0;
}

loop_future loop__order_start(loop_t *loop, struct loop__job *job) {
    struct loop__ticket **tickets = tickets_of(job->future);
    bool must_wait = false;
    for (int i = 0; i < LOOP__MOST_CLAIMS; i++) {
        if (tickets[i] && !try_to_start(tickets[i])) must_wait = true;
    }
    return must_wait ? loop__job_hold(loop, job) : loop__job_start(loop, job);
}

struct loop__future *loop__order_interrupt(loop_t *loop, struct loop__future *future) {
    if (!job_is_waiting(future)) return loop__job_interrupt(loop, future);
    struct loop__job *job = loop__job_of(future);
    if (!job->type->must_run) loop__job_cancel_held(loop, job);
    return NULL;
}

void loop__order_leave(loop_t *loop, struct loop__job *job) {
    end_tickets(loop, tickets_of(job->future));
}

/* ---- Other users of a descriptor ---- */

loop_future loop__order_send(loop_t *loop, int fd, int64_t start, struct loop__ticket **holder) {
    static const struct loop__operation operation = {.name = "waiting for earlier calls on a file",
                                                     .interrupt = loop__cancel_at_once};
    const struct loop__file_claim claim = {LOOP__READS, loop__key_of_fd(fd), start, INT64_MAX};
    struct loop__ticket *ticket = new_ticket(loop, &claim);
    if (!ticket) return loop__failed(-ENOMEM);
    ticket->holder = holder;
    *holder = ticket;
    if (try_to_start(ticket)) return (loop_future){0};
    const int result = loop__future_new(loop, &operation, &ticket->gate);
    return result < 0 ? loop__failed(result) : loop__handle_of(ticket->gate);
}

bool loop__order_has_writer(const loop_t *loop, int fd) {
    const struct queue *queue = find_queue(loop, loop__key_of_fd(fd));
    return queue && queue->writers > 0;
}

bool loop__order_close_later(const loop_t *loop, int fd) {
    struct queue *queue = find_queue(loop, loop__key_of_fd(fd));
    if (queue) queue->fd_to_close = fd;
    return queue != NULL;
}
