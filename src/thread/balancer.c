/* Spreads the connections of one set of listening sockets among several loops. */
#include "thread/balancer.h"

#include "base/descriptor.h"
#include "net/system.h"
#include "stream/stream.h"

#include <unistd.h>

/* Each connection wakes every idle loop that is on duty. With more than one, a loop that is busy
 * does not hold up the rest. */
enum { MOST_ON_DUTY = 4 };

/* A loop that is this far behind is skipped. The smallest pipe has room for twice as many. */
enum { MOST_PENDING = 256 };

/* The first loops would otherwise get all of the connections that are waiting at the start. */
#define LONGEST_WAIT_FOR_LOOPS (100 * LOOP_MS)

struct message {
    int fd;
    int socket; /* the index of the listening socket that it came from */
};

/* ---- Inboxes ---- */

static bool put(struct loop__listener_share *share, struct message message) {
    share->balancer.pending++;
    if (write(share->inbox[1], &message, sizeof message) > 0) return true;
    share->balancer.pending--;
    return false;
}

/* Another loop may do this too, under the mutex. */
static bool take(struct loop__listener_share *share, struct message *message) {
    if (share->balancer.pending == 0 || read(share->inbox[0], message, sizeof *message) <= 0)
        return false;
    share->balancer.pending--;
    return true;
}

/* ---- Under the team's mutex ---- */

/* Returns the share whose turn it is, or NULL if none can take a connection. */
static struct loop__listener_share *next_in_turn(struct loop__shared_listener *shared) {
    for (struct loop__link *link = shared->shares.next; link != &shared->shares;
         link = link->next) {
        struct loop__listener_share *share = loop__listener_share_at(link);
        if (!share->accepting || share->balancer.pending >= MOST_PENDING) continue;
        loop__list_cut(link);
        loop__list_append(&shared->shares, link);
        return share;
    }
    return NULL;
}

/* Resets a connection, as closing a listening socket does to those in its backlog. */
static void refuse(int fd) {
    loop__reset_on_close(fd);
    close(fd);
}

/* Moves the connections of a share that is not accepting to those that are. If none is, they go to
 * `last_resort`, or stay if that is the share itself, or are refused if it is NULL. */
static void pass_on(struct loop__listener_share *from, struct loop__listener_share *last_resort) {
    for (struct message message; from->balancer.pending > 0;) {
        struct loop__listener_share *to = next_in_turn(from->shared);
        if (!to) to = last_resort;
        if (to == from || !take(from, &message)) return;
        if (!to || !put(to, message)) refuse(message.fd);
    }
}

static void on_duty_mail(loop_t *loop, struct loop__node *node) {
    struct loop__member *member = LOOP__CONTAINER_OF(node, struct loop__member, duty_mail.node);
    member->expects_duty_mail = false;
    for (struct loop__link *link = member->shares.next; link != &member->shares;
         link = link->next) {
        const struct loop__listener_share *share =
            LOOP__CONTAINER_OF(link, struct loop__listener_share, in_member);
        loop__listener_update(loop, share->balancer.inbox.listener);
    }
}

static void put_on_duty(struct loop__listener_share *share) {
    struct loop__member *member = share->member;
    share->on_duty = true;
    if (atomic_exchange(&member->expects_duty_mail, true)) return;
    member->duty_mail.node.run = on_duty_mail;
    loop__send(member->sender, &member->duty_mail);
}

/* Call this after any share has begun or stopped accepting. */
static void rebalance(struct loop__shared_listener *shared) {
    unsigned accepting = 0, on_duty = 0;
    for (struct loop__link *link = shared->shares.next; link != &shared->shares;
         link = link->next) {
        struct loop__listener_share *share = loop__listener_share_at(link);
        accepting += share->accepting;
        on_duty += share->on_duty;
    }
    shared->is_open |= accepting >= shared->team->count;

    for (struct loop__link *link = shared->shares.next; link != &shared->shares;
         link = link->next) {
        struct loop__listener_share *share = loop__listener_share_at(link);
        if (!share->accepting || share->on_duty || !shared->is_open || on_duty == MOST_ON_DUTY) {
            continue;
        }
        put_on_duty(share);
        on_duty++;
    }

    /* Dealing moves only the shares that are accepting, so the walk keeps its place at the rest. */
    for (struct loop__link *link = shared->shares.next; link != &shared->shares;
         link = link->next) {
        struct loop__listener_share *share = loop__listener_share_at(link);
        if (!share->accepting) pass_on(share, share);
    }
}

/* ---- On the share's own loop ---- */

static void lock(const struct loop__listener_share *share) {
    pthread_mutex_lock(&share->shared->team->mutex);
}

static void unlock(const struct loop__listener_share *share) {
    pthread_mutex_unlock(&share->shared->team->mutex);
}

static bool set_accepting(struct loop__balancer *balancer, bool accepting) {
    struct loop__listener_share *share = (struct loop__listener_share *)balancer;
    if (accepting != share->accepting) {
        lock(share);
        share->accepting = accepting;
        share->on_duty = false;
        rebalance(share->shared);
        unlock(share);
    }
    return share->on_duty;
}

static void stop_waiting_for_loops(loop_t *loop, void *arg) {
    struct loop__listener_share *share = arg;
    loop__real_timer_set(loop, share->timer, LOOP_FOREVER);
    lock(share);
    share->shared->is_open = true;
    rebalance(share->shared);
    unlock(share);
}

/* Its inbox was full, so a share that has stopped may still hold connections for it. */
static void note_room(const struct loop__listener_share *share) {
    lock(share);
    rebalance(share->shared);
    unlock(share);
}

static int accept_and_deal(loop_t *loop, struct loop__balancer *balancer,
                           struct loop__listening_socket **socket) {
    struct loop__listener_share *share = (struct loop__listener_share *)balancer;
    struct loop__listener *listener = balancer->inbox.listener;
    struct message message;
    if (take(share, &message)) {
        if (balancer->pending >= MOST_PENDING - 1) note_room(share);
        *socket = &listener->sockets[message.socket];
        return message.fd;
    }
    if (*socket == &balancer->inbox || !share->on_duty) return -EAGAIN;

    message =
        (struct message){loop__listener_accept(loop, *socket), (int)(*socket - listener->sockets)};
    if (message.fd < 0) return message.fd;
    lock(share);
    struct loop__listener_share *to = next_in_turn(share->shared);
    const bool dealt = to && to != share && put(to, message);
    unlock(share);
    return dealt ? -EINTR : message.fd;
}

/* The last share to leave returns the socket file to its listener, which then removes it. */
static void leave_shared(loop_t *loop, struct loop__listener_share *share) {
    struct loop__shared_listener *shared = share->shared;
    lock(share);
    loop__list_cut(&share->link);
    const bool was_last = loop__list_empty(&shared->shares);
    pass_on(share, was_last ? NULL : loop__listener_share_at(shared->shares.next));
    rebalance(shared);
    if (share->balancer.keeps_file) {
        loop__memory_free(loop, shared->file);
        shared->file = NULL;
    }
    if (was_last) loop__list_cut(&shared->link);
    unlock(share);
    if (!was_last) return;
    share->balancer.inbox.listener->file = shared->file;
    loop__memory_free(loop, shared);
}

/* A forked child leaves the inbox and the mutex alone, since they are its parent's. */
static void leave(loop_t *loop, struct loop__balancer *balancer, bool in_child) {
    struct loop__listener_share *share = (struct loop__listener_share *)balancer;
    if (!in_child) leave_shared(loop, share);
    balancer->inbox.listener->balancer = NULL;
    loop__list_cut(&share->in_member);
    loop__listener_share_free(loop, share);
}

int loop__listener_share_new(loop_t *loop, struct loop__listener_share **made) {
    struct loop__listener_share *share = loop__memory_new(loop, sizeof *share);
    if (!share) return -ENOMEM;
    *share = (struct loop__listener_share){
        .balancer = {.inbox.pace.batch = 1,
                     .set_accepting = set_accepting,
                     .accept = accept_and_deal,
                     .leave = leave},
        .member = loop__team_member(loop),
        .timer = loop__real_timer_new(loop, stop_waiting_for_loops, share),
        .inbox = {-1, -1},
    };
    struct loop__listening_socket *inbox = &share->balancer.inbox;
    int fds[2];
    int result = share->timer ? loop__open_pipe(fds) : -ENOMEM;
    if (result == 0) {
        memcpy(share->inbox, fds, sizeof fds);
        result =
            loop__watcher_new(loop, fds[0], loop__listener_on_readable, inbox, &inbox->watcher);
    }
    if (result < 0) {
        loop__listener_share_free(loop, share);
        return result;
    }
    loop__real_timer_set(loop, share->timer, LONGEST_WAIT_FOR_LOOPS);
    *made = share;
    return 0;
}

void loop__listener_share_free(loop_t *loop, struct loop__listener_share *share) {
    loop__timer_free(loop, share->timer);
    loop__watcher_free(loop, share->balancer.inbox.watcher);
    loop__close_descriptor(&share->inbox[0]);
    loop__close_descriptor(&share->inbox[1]);
    loop__memory_free(loop, share);
}

void loop__listener_share_attach(struct loop__listener_share *share,
                                 struct loop__shared_listener *shared,
                                 struct loop__listener *listener) {
    share->shared = shared;
    share->balancer.inbox.listener = listener;
    listener->balancer = &share->balancer;
    loop__list_append(&shared->shares, &share->link);
    loop__list_append(&share->member->shares, &share->in_member);
}
