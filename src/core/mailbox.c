/* Senders, and the mailbox that they share with a loop.
 *
 * Posts are gathered in batches, and the loop takes all the batches at once by moving them, as
 * nodes, to its task queue. A sender wakes the loop while it holds the lock, which keeps the loop
 * from being freed meanwhile. */
#include "core/wait.h"

#include <sched.h>

enum { BATCH_POSTS = 236, MOST_SPARE_BATCHES = 32, MOST_WAITING = 1 << 24 };

/* Each collection takes cache lines from the senders and may make one wait for the lock. So while
 * posts stream in, a loop that would otherwise sleep spins until this long after the last one. */
#define STREAM_INTERVAL (5 * LOOP_US)

union post {
    struct loop__call call;
    int64_t pair[2];
};

struct batch {
    struct loop__node node;
    loop__pair_fn *pair_fn; /* of all its pairs, or NULL */
    unsigned fork_count;
    uint16_t count, done;
    bool is_pair[BATCH_POSTS];
    union post posts[BATCH_POSTS];
};

struct loop__mailbox {
    struct loop__lock lock;
    loop_t *loop; /* NULL once it is gone */
    bool closed;  /* to posts */
    bool woken;   /* since the last collection */
    unsigned fork_count;

    struct loop__node *first, *last;
    struct batch *filling; /* the last node, if it is a batch with room */
    size_t posted;
    size_t known_finished; /* `finished`, as a sender last read it */

    size_t references;
    struct loop__allocator allocator;

    /* Written under the lock, and read by the loop without it. */
    atomic_size_t live_senders;
    atomic_bool has_mail;

    /* For loop_wake, which takes no lock. */
    _Atomic(loop_t *) loop_to_wake; /* NULL once it is closing */
    atomic_uint wakers;             /* how many calls are using that loop */
    atomic_bool wake_requested;

    /* The loop writes these without the lock, for which it would have to compete with senders. */
    atomic_size_t finished; /* posts whose batch has run */
    _Atomic(struct loop__node *) spare;
    atomic_size_t spare_count;

    /* The loop's own. */
    size_t collected;
    loop_ns next_collection;
};

struct loop_sender {
    struct loop__mailbox *mailbox;
    bool keep_alive;
};

static void lock(struct loop__mailbox *mailbox) {
    pthread_mutex_lock(&mailbox->lock.mutex);
}

static void unlock(struct loop__mailbox *mailbox) {
    pthread_mutex_unlock(&mailbox->lock.mutex);
}

/* Drops a reference, and the lock with it. */
static void unlock_and_unref(struct loop__mailbox *mailbox) {
    const bool was_last = --mailbox->references == 0;
    unlock(mailbox);
    if (!was_last) return;
    const struct loop__allocator allocator = mailbox->allocator;
    loop__lock_destroy(&mailbox->lock);
    loop__deallocate(&allocator, mailbox);
}

/* ---- On any thread, under the lock ---- */

static bool is_reachable(const struct loop__mailbox *mailbox) {
    return mailbox->loop && mailbox->fork_count == loop__fork_count;
}

static bool takes_posts(const struct loop__mailbox *mailbox) {
    return !mailbox->closed && is_reachable(mailbox);
}

static int wake_once(struct loop__mailbox *mailbox) {
    if (mailbox->woken) return 0;
    const int result = loop__wake(mailbox->loop);
    mailbox->woken = result == 0;
    return result;
}

static void append(struct loop__mailbox *mailbox, struct loop__node *node) {
    node->next = NULL;
    *(mailbox->first ? &mailbox->last->next : &mailbox->first) = node;
    mailbox->last = node;
    mailbox->filling = NULL;
    atomic_store_explicit(&mailbox->has_mail, true, memory_order_release);
}

/* Only the lock's holder pops, so the first node cannot leave and come back meanwhile. */
static struct batch *pop_spare(struct loop__mailbox *mailbox) {
    struct loop__node *node = mailbox->spare;
    while (!atomic_compare_exchange_weak(&mailbox->spare, &node, node->next)) continue;
    mailbox->spare_count--;
    return (struct batch *)node;
}

static void run_post(loop_t *loop, struct loop__node *node);

static LOOP__NOINLINE int start_batch(struct loop__mailbox *mailbox) {
    const int result = wake_once(mailbox);
    if (result < 0) return result;
    struct batch *batch =
        mailbox->spare ? pop_spare(mailbox) : loop__allocate(&mailbox->allocator, sizeof *batch);
    if (!batch) return -ENOMEM;

    batch->node.run = run_post;
    batch->pair_fn = NULL;
    batch->fork_count = mailbox->fork_count;
    batch->count = batch->done = 0;
    append(mailbox, &batch->node);
    mailbox->filling = batch;
    return 0;
}

static bool is_full(struct loop__mailbox *mailbox) {
    if (LOOP__LIKELY(mailbox->posted - mailbox->known_finished < MOST_WAITING)) return false;
    mailbox->known_finished = mailbox->finished;
    return mailbox->posted - mailbox->known_finished >= MOST_WAITING;
}

static int add(struct loop__mailbox *mailbox, loop__pair_fn *pair_fn, union post post) {
    if (!takes_posts(mailbox)) return -ECANCELED;
    if (is_full(mailbox)) return -EAGAIN;
    const int result = mailbox->filling ? 0 : start_batch(mailbox);
    if (result < 0) return result;

    struct batch *batch = mailbox->filling;
    if (pair_fn) batch->pair_fn = pair_fn;
    batch->is_pair[batch->count] = pair_fn != NULL;
    batch->posts[batch->count++] = post;
    if (batch->count == BATCH_POSTS) mailbox->filling = NULL;
    mailbox->posted++;
    return 0;
}

/* It is out of line so that its two callers share one copy. */
static LOOP__NOINLINE int send_post(const loop_sender *sender, loop__pair_fn *pair_fn,
                                    union post post) {
    struct loop__mailbox *mailbox = sender->mailbox; /* the post's callback may free the sender */
    lock(mailbox);
    const int result = add(mailbox, pair_fn, post);
    unlock(mailbox);
    return result;
}

int loop_post(loop_sender *sender, loop_fn *fn, void *arg) {
    return sender && fn ? send_post(sender, NULL, (union post){.call = {fn, arg}}) : -EINVAL;
}

int loop__post_pair(loop_sender *sender, loop__pair_fn *fn, int64_t first, int64_t second) {
    return send_post(sender, fn, (union post){.pair = {first, second}});
}

void loop__send(loop_sender *sender, struct loop__mail *message) {
    struct loop__mailbox *mailbox = sender->mailbox;
    lock(mailbox);
    mailbox->references++; /* once the message has run, the sender may be freed */
    if (is_reachable(mailbox)) {
        message->sent = true;
        append(mailbox, &message->node);
    }
    while (is_reachable(mailbox) && mailbox->first && LOOP__UNLIKELY(wake_once(mailbox) < 0)) {
        const struct timespec pause = loop__timespec(LOOP_MS);
        unlock(mailbox);
        nanosleep(&pause, NULL);
        lock(mailbox);
    }
    unlock_and_unref(mailbox);
}

/* The loop's callback may free the sender at once. The mailbox lasts all the same, since
 * loop_free waits until there are no wakers. */
int loop_wake(loop_sender *sender) {
    if (!sender) return -EINVAL;
    struct loop__mailbox *mailbox = sender->mailbox;
    if (mailbox->fork_count != loop__fork_count) return -ECANCELED;
    const int saved_errno = errno;
    int result = -ECANCELED;
    mailbox->wakers++;
    loop_t *loop = mailbox->loop_to_wake;
    if (loop) {
        mailbox->wake_requested = true;
        result = loop__wake(loop);
    }
    mailbox->wakers--;
    errno = saved_errno;
    return result;
}

void loop_sender_free(loop_sender *sender) {
    if (!sender) return;
    struct loop__mailbox *mailbox = sender->mailbox;
    const bool kept_alive = sender->keep_alive;
    loop__deallocate(&mailbox->allocator, sender);
    lock(mailbox);
    if (kept_alive && --mailbox->live_senders == 0 && is_reachable(mailbox)) wake_once(mailbox);
    unlock_and_unref(mailbox);
}

/* ---- On the loop's thread ---- */

static int make_mailbox(loop_t *loop) {
    struct loop__mailbox *mailbox = loop__allocate_zeroed(&loop->allocator, sizeof *mailbox);
    if (!mailbox) return -ENOMEM;
    const int result = loop__lock_init(&mailbox->lock, NULL);
    if (result < 0) {
        loop__memory_free(loop, mailbox);
        return result;
    }
    mailbox->loop = loop;
    mailbox->loop_to_wake = loop;
    mailbox->fork_count = loop__fork_count;
    mailbox->references = 1;
    mailbox->allocator = loop->allocator;
    loop->mailbox = mailbox;
    return 0;
}

LOOP__COLD loop_sender *loop_sender_new(loop_t *loop, bool keep_alive) {
    int result = loop__admit(loop, true);
    if (result == 0) result = loop__need_wakeup(loop);
    if (result == 0 && !loop->mailbox) result = make_mailbox(loop);
    loop_sender *sender = result == 0 ? loop__memory_new(loop, sizeof *sender) : NULL;
    if (!sender) {
        errno = result < 0 ? -result : ENOMEM;
        return NULL;
    }

    *sender = (loop_sender){loop->mailbox, keep_alive};
    lock(loop->mailbox);
    loop->mailbox->references++;
    loop->mailbox->live_senders += keep_alive;
    unlock(loop->mailbox);
    return sender;
}

static void recycle(struct loop__mailbox *mailbox, struct batch *batch) {
    mailbox->finished += batch->count;
    if (mailbox->spare_count >= MOST_SPARE_BATCHES) {
        loop__deallocate(&mailbox->allocator, batch);
        return;
    }
    struct loop__node *node = &batch->node;
    mailbox->spare_count++;
    node->next = mailbox->spare;
    while (!atomic_compare_exchange_weak(&mailbox->spare, &node->next, node)) continue;
}

/* A forked child forgets its parent's posts. */
static inline bool is_inherited(const struct batch *batch) {
    return batch->fork_count != loop__fork_count;
}

/* Runs one post, so that each is a task of its own. loop_free drops the calls. */
static void run_post(loop_t *loop, struct loop__node *node) {
    struct batch *batch = (struct batch *)node;
    if (LOOP__UNLIKELY(is_inherited(batch))) {
        loop__memory_free(loop, batch);
        return;
    }
    loop__pair_fn *pair_fn = batch->is_pair[batch->done] ? batch->pair_fn : NULL;
    const union post post = batch->posts[batch->done++];
    if (batch->done < batch->count) {
        loop__queue_return_node(&loop->tasks, node);
    } else {
        recycle(loop->mailbox, batch);
    }
    if (pair_fn) {
        pair_fn(loop, post.pair[0], post.pair[1]);
    } else if (LOOP__LIKELY(!loop->closing)) {
        post.call.fn(loop, post.call.arg);
    } else if (loop->dropped) {
        loop->dropped(post.call.fn, post.call.arg);
    }
}

size_t loop__posts_in(const loop_t *loop, const struct loop__node *node, loop_fn **next) {
    const struct batch *batch = (const struct batch *)node;
    if (node->run != run_post || is_inherited(batch)) return 0;
    if (!batch->is_pair[batch->done] && !loop->closing) *next = batch->posts[batch->done].call.fn;
    return (size_t)(batch->count - batch->done);
}

void loop__mail_collect(loop_t *loop, bool may_wait) {
    struct loop__mailbox *mailbox = loop->mailbox;
    const loop_ns not_before = may_wait && !loop__has_ready(loop) ? mailbox->next_collection : 0;
    while (not_before && loop__monotonic() < not_before) continue;

    lock(mailbox);
    struct loop__node *node = mailbox->first;
    const bool streaming = node && (node->next || mailbox->posted - mailbox->collected > 1);
    mailbox->collected = mailbox->posted;
    mailbox->first = NULL;
    mailbox->filling = NULL;
    mailbox->woken = false;
    atomic_store_explicit(&mailbox->has_mail, false, memory_order_relaxed);
    unlock(mailbox);

    if (mailbox->wake_requested && atomic_exchange(&mailbox->wake_requested, false))
        loop->wake_due = true;
    mailbox->next_collection = streaming ? loop__monotonic() + STREAM_INTERVAL : 0;
    while (node) {
        struct loop__node *next = node->next;
        loop__queue_push_node(&loop->tasks, node);
        node = next;
    }
}

/* A sender posts before it is freed, so reading in this order misses nothing. */
bool loop__mail_expected(const loop_t *loop) {
    return (loop->mailbox->live_senders > 0 && !loop->closing) || loop->mailbox->has_mail ||
           loop->mailbox->wake_requested;
}

size_t loop__live_sender_count(const loop_t *loop) {
    return loop->mailbox && !loop->closing ? loop->mailbox->live_senders : 0;
}

size_t loop__uncollected_count(const loop_t *loop) {
    struct loop__mailbox *mailbox = loop->mailbox;
    if (!mailbox) return 0;
    lock(mailbox);
    size_t count = mailbox->posted - mailbox->collected;
    for (const struct loop__node *node = mailbox->first; node; node = node->next) {
        count += node->run != run_post;
    }
    unlock(mailbox);
    return count;
}

LOOP__COLD void loop__mailbox_close(loop_t *loop) {
    loop->mailbox->loop_to_wake = NULL;
    while (loop->mailbox->wakers > 0) sched_yield();
    lock(loop->mailbox);
    loop->mailbox->closed = true;
    unlock(loop->mailbox);
}

LOOP__COLD void loop__mailbox_detach(loop_t *loop) {
    struct loop__mailbox *mailbox = loop->mailbox;
    lock(mailbox);
    mailbox->loop = NULL;
    unlock(mailbox);

    loop__mail_collect(loop, false);
    loop->wake_due = false;
    loop->mailbox = NULL;
    lock(mailbox);
    while (mailbox->spare) loop__memory_free(loop, pop_spare(mailbox));
    unlock_and_unref(mailbox);
}
