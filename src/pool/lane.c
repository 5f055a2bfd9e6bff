/* One lane of the pool: a queue of jobs, and the threads that run them.
 *
 * The loop adds a job to the inbox without the lock, and workers move the inbox to the queue under
 * it. A spinning worker is one that will look for a job soon without being woken. The invariant is
 * that while a job is waiting and may start, some worker is spinning. So a burst of jobs costs the
 * loop one wake-up, and each worker that takes a job wakes the next. */
#include "pool/lane.h"

#include "base/thread.h"

#include "pool/spin.h"

#include <stdlib.h>
#include <string.h>

enum stage { WAITING, RUNNING, ABANDONED, RETURNED };

struct worker {
    struct loop__lane *lane;
    struct worker *next, *next_idle;
    pthread_t thread;
    pthread_cond_t wake;
    struct loop__job *job; /* that it is running */
    unsigned mask_version; /* of the signal mask that it has, or 0 for the background mask */
    bool idle;
    bool orphaned; /* loop_free has left it running */
};

/* Each group of members has cache lines of its own. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding) */
struct loop__lane {
    /* The loop's, or constant. */
    loop_t *loop;
    loop_sender *sender;
    loop__returned_fn *on_returned;
    struct worker *workers;
    unsigned worker_count;
    unsigned limit;     /* changed under the lock */
    size_t outstanding; /* jobs that have been added and not yet collected */
    bool added;         /* a job has been added since the last flush */

    _Alignas(LOOP__CACHE_LINE) _Atomic(struct loop__link *) inbox; /* the newest first */

    _Alignas(LOOP__CACHE_LINE) atomic_bool needs_spinner;
    atomic_uint abandoned;
    struct loop__spin spin;

    /* Under the lock. */
    _Alignas(LOOP__CACHE_LINE) struct loop__lock lock;
    struct loop__link queue, returned;
    struct worker *idle; /* the warmest first */
    unsigned running, spinning;
    unsigned references; /* the loop's, and each orphaned thread's */
    bool notified;       /* `completions` is on its way to the loop */
    bool paused, closed;
    unsigned mask_version; /* 0 if jobs run with the background mask */
    sigset_t mask;
    struct loop__mail completions;
};

static LOOP__THREAD_LOCAL const struct loop__job *current_job;

bool loop_job_interrupted(void) {
    return current_job && current_job->interrupted;
}

static void lock(struct loop__lane *lane) {
    pthread_mutex_lock(&lane->lock.mutex);
}

static void unlock(struct loop__lane *lane) {
    pthread_mutex_unlock(&lane->lock.mutex);
}

static void free_worker(struct worker *worker) {
    pthread_cond_destroy(&worker->wake);
    free(worker);
}

/* Drops a reference, and the lock with it. */
static void unlock_and_unref(struct loop__lane *lane) {
    const bool was_last = --lane->references == 0;
    unlock(lane);
    if (!was_last) return;
    for (struct worker *next = NULL; lane->workers; lane->workers = next) {
        next = lane->workers->next;
        free_worker(lane->workers);
    }
    loop__lock_destroy(&lane->lock);
    free(lane);
}

/* ---- On any thread, under the lock ---- */

static void empty_inbox(struct loop__lane *lane) {
    struct loop__link *link = lane->inbox ? atomic_exchange(&lane->inbox, NULL) : NULL;
    for (struct loop__link *place = &lane->queue; link;) {
        struct loop__link *older = link->next;
        loop__list_append(place, link);
        place = link;
        link = older;
    }
}

static bool has_room(const struct loop__lane *lane) {
    return lane->running < lane->limit && !lane->paused;
}

static bool can_start(const struct loop__lane *lane) {
    return has_room(lane) && (!loop__list_empty(&lane->queue) || lane->inbox);
}

/* If a job can start, marks an idle worker as spinning, and returns it for the caller to signal. */
static struct worker *wake_idle_worker(struct loop__lane *lane) {
    struct worker *worker = lane->idle;
    if (!worker || !can_start(lane)) return NULL;
    lane->idle = worker->next_idle;
    worker->idle = false;
    lane->spinning++;
    lane->needs_spinner = false;
    return worker;
}

/* Restores the invariant, and returns a worker that the caller must signal, or NULL. The flag is
 * written before the inbox is read, and the loop does the reverse, so one of them sees the other.
 */
static struct worker *ensure_spinner(struct loop__lane *lane) {
    const bool needed = lane->spinning == 0 && lane->idle && has_room(lane);
    if (needed != lane->needs_spinner) lane->needs_spinner = needed;
    return needed ? wake_idle_worker(lane) : NULL;
}

static void unlock_and_signal(struct loop__lane *lane, struct worker *worker) {
    unlock(lane);
    if (worker) pthread_cond_signal(&worker->wake);
}

static void unlock_with_spinner(struct loop__lane *lane) {
    unlock_and_signal(lane, ensure_spinner(lane));
}

/* ---- On a worker, which holds the lock and counts as spinning at each entry and return ---- */

static void notify_loop(struct loop__lane *lane) {
    lane->notified = true;
    unlock(lane);
    loop__send(lane->sender, &lane->completions);
    lock(lane);
}

static void use_mask(const struct loop__lane *lane, struct worker *worker, unsigned version) {
    if (LOOP__LIKELY(worker->mask_version == version)) return;
    sigset_t mask = lane->mask;
    if (version == 0) loop__background_mask(&mask);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    worker->mask_version = version;
}

static void run_next(struct loop__lane *lane, struct worker *worker) {
    use_mask(lane, worker, lane->mask_version);
    if (loop__list_empty(&lane->queue)) empty_inbox(lane);
    struct loop__job *job = (struct loop__job *)loop__list_shift(&lane->queue);
    job->stage = RUNNING;
    worker->job = job;
    lane->running++;
    lane->spinning--;
    unlock_with_spinner(lane);

    current_job = job;
    job->result = job->type->work(job);
    current_job = NULL;

    lock(lane);
    worker->job = NULL;
    lane->running--;
    lane->spinning++;
    if (LOOP__UNLIKELY(job->stage == ABANDONED)) {
        job->type->abandon(job);
        free(job);
        lane->abandoned--;
        return;
    }
    job->stage = RETURNED;
    loop__list_append(&lane->returned, &job->link);
    if (!lane->notified) notify_loop(lane);
}

static bool has_inbox(const void *lane) {
    return atomic_load_explicit(&((const struct loop__lane *)lane)->inbox, memory_order_relaxed);
}

static void wait_for_job(struct loop__lane *lane, struct worker *worker) {
    if (lane->spinning == 1 && loop__spin_pays(&lane->spin)) {
        unlock_with_spinner(lane);
        loop__spin_until(&lane->spin, has_inbox, lane);
        lock(lane);
        if (can_start(lane) || lane->closed) return;
    }
    use_mask(lane, worker, 0); /* an idle thread must not take the program's signals */
    lane->spinning--;
    worker->idle = true;
    worker->next_idle = lane->idle;
    lane->idle = worker;
    ensure_spinner(lane); /* this can only choose the calling worker */
    while (worker->idle && !lane->closed) pthread_cond_wait(&worker->wake, &lane->lock.mutex);
}

static void *serve(void *arg) {
    struct worker *worker = arg;
    struct loop__lane *lane = worker->lane;
    lock(lane);
    lane->spinning++;
    while (!lane->closed) {
        if (can_start(lane)) {
            run_next(lane, worker);
        } else {
            wait_for_job(lane, worker);
        }
    }
    if (worker->orphaned) {
        unlock_and_unref(lane);
    } else {
        unlock(lane);
    }
    return NULL;
}

/* ---- On the loop's thread ---- */

static void collect(loop_t *loop, struct loop__node *node) {
    struct loop__lane *lane = LOOP__CONTAINER_OF(node, struct loop__lane, completions.node);
    lane->completions.sent = false;
    if (LOOP__UNLIKELY(lane->closed)) {
        loop__lane_free(lane);
        return;
    }
    struct loop__link jobs;
    loop__list_init(&jobs);
    lock(lane);
    loop__list_splice(&jobs, &lane->returned);
    lane->notified = false;
    unlock(lane);
    while (!loop__list_empty(&jobs)) {
        lane->outstanding--;
        lane->on_returned(loop, (struct loop__job *)loop__list_shift(&jobs));
    }
}

int loop__lane_new(loop_t *loop, unsigned limit, loop__returned_fn *returned,
                   struct loop__lane **made) {
    void *memory = NULL;
    if (posix_memalign(&memory, LOOP__CACHE_LINE, sizeof **made) != 0) return -ENOMEM;
    struct loop__lane *lane = memory;
    *lane = (struct loop__lane){.loop = loop,
                                .on_returned = returned,
                                .limit = limit,
                                .references = 1,
                                .completions.node.run = collect};
    loop__list_init(&lane->queue);
    loop__list_init(&lane->returned);

    lane->sender = loop_sender_new(loop, false);
    const int result = lane->sender ? loop__lock_init(&lane->lock, NULL) : -errno;
    if (result < 0) {
        loop_sender_free(lane->sender);
        free(lane);
        return result;
    }
    *made = lane;
    return 0;
}

void loop__lane_free(struct loop__lane *lane) {
    lock(lane);
    lane->closed = true;
    for (struct worker *worker = lane->workers; worker; worker = worker->next) {
        worker->orphaned = worker->job != NULL;
        lane->references += worker->orphaned;
        pthread_cond_signal(&worker->wake);
    }
    unlock(lane);

    for (const struct worker *worker = lane->workers; worker; worker = worker->next) {
        if (worker->orphaned) {
            pthread_detach(worker->thread);
        } else {
            pthread_join(worker->thread, NULL);
        }
    }
    loop_sender_free(lane->sender);
    lock(lane);
    unlock_and_unref(lane);
}

static LOOP__NOINLINE int add_worker(struct loop__lane *lane) {
    struct worker *worker = malloc(sizeof *worker);
    if (!worker) return -ENOMEM;
    *worker =
        (struct worker){.lane = lane, .next = lane->workers, .wake = PTHREAD_COND_INITIALIZER};
    if (loop__start_thread(&worker->thread, serve, worker) < 0) {
        free_worker(worker);
        return -EAGAIN;
    }
    lane->workers = worker;
    lane->worker_count++;
    return 0;
}

static bool is_short_of_threads(const struct loop__lane *lane, unsigned limit, size_t jobs) {
    return lane->worker_count < limit && lane->worker_count < jobs + lane->abandoned;
}

int loop__lane_prepare(struct loop__lane *lane) {
    const int result =
        is_short_of_threads(lane, lane->limit, lane->outstanding + 1) ? add_worker(lane) : 0;
    return lane->workers ? 0 : result;
}

int loop__lane_set_limit(struct loop__lane *lane, unsigned limit) {
    while (limit > lane->limit && is_short_of_threads(lane, limit, lane->outstanding)) {
        const int result = add_worker(lane);
        if (result < 0) return result;
    }
    lock(lane);
    lane->limit = limit;
    unlock_with_spinner(lane);
    return 0;
}

void loop__lane_add(struct loop__lane *lane, struct loop__job *job) {
    job->stage = WAITING;
    lane->outstanding++;
    lane->added = true;
    job->link.next = atomic_load_explicit(&lane->inbox, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&lane->inbox, &job->link.next, &job->link)) continue;
    if (!lane->needs_spinner) return;
    lock(lane);
    unlock_with_spinner(lane);
}

enum loop__recall loop__lane_recall(struct loop__lane *lane, struct loop__job *job) {
    enum loop__recall outcome = LOOP__WILL_RETURN;
    lock(lane);
    job->interrupted = true;
    if (job->stage == WAITING && !job->type->must_run) {
        empty_inbox(lane);
        loop__list_cut(&job->link);
        outcome = LOOP__WITHDRAWN;
    } else if (job->stage == RUNNING && job->type->abandon) {
        job->stage = ABANDONED;
        lane->abandoned++;
        outcome = LOOP__ABANDONED;
    }
    unlock(lane);
    lane->outstanding -= outcome != LOOP__WILL_RETURN;
    return outcome;
}

void loop__lane_set_mask(struct loop__lane *lane, const sigset_t *mask) {
    if (lane->mask_version > 0 && memcmp(mask, &lane->mask, sizeof *mask) == 0) return;
    lock(lane);
    lane->mask = *mask;
    if (++lane->mask_version == 0) lane->mask_version = 1;
    unlock(lane);
}

void loop__lane_pause(struct loop__lane *lane) {
    lock(lane);
    lane->paused = true;
    unlock(lane);
}

static size_t count_jobs(const struct loop__link *list, enum stage stage) {
    size_t count = 0;
    for (const struct loop__link *link = list->next; link != list; link = link->next, count++) {
        LOOP__ASSERT(((const struct loop__job *)link)->stage == stage);
    }
    return count;
}

void loop__lane_check(struct loop__lane *lane) {
    lock(lane);
    size_t waiting = count_jobs(&lane->queue, WAITING);
    for (const struct loop__link *link = lane->inbox; link; link = link->next) waiting++;
    const size_t returned = count_jobs(&lane->returned, RETURNED);
    LOOP__ASSERT(waiting + (lane->running - lane->abandoned) + returned == lane->outstanding);
    LOOP__ASSERT(returned == 0 || lane->notified);
    LOOP__ASSERT(lane->running + lane->spinning <= lane->worker_count);
    unlock(lane);
}

static bool is_woken(const void *loop) {
    return loop__wake_is_pending(loop);
}

void loop__lane_flush(struct loop__lane *lane) {
    if (LOOP__UNLIKELY(lane->paused)) { /* the jobs that are left must run even when interrupted */
        lock(lane);
        lane->paused = false;
        unlock_with_spinner(lane);
    }
    if (!lane->added || loop__has_tasks(lane->loop)) return;
    lane->added = false;
    if (lane->outstanding > 0 && loop__spin_pays(&lane->spin)) {
        loop__spin_until(&lane->spin, is_woken, lane->loop);
    }
    /* The spinning worker may be waiting for a busy processor, while this one is about to be idle.
     * So one more is woken. */
    if (lane->outstanding > 1 && !is_woken(lane->loop)) {
        lock(lane);
        unlock_and_signal(lane, wake_idle_worker(lane));
    }
}

/* Destroying a condition would wait for its thread, which is not in this process. */
void loop__lane_after_fork(struct loop__lane *lane, struct loop__link *running,
                           struct loop__link *others) {
    for (struct worker *next = NULL; lane->workers; lane->workers = next) {
        struct loop__job *job = lane->workers->job;
        if (job && job->stage == ABANDONED) {
            free(job);
        } else if (job) {
            loop__list_append(running, &job->link);
        }
        next = lane->workers->next;
        free(lane->workers);
    }
    empty_inbox(lane);
    loop__list_splice(others, &lane->returned);
    loop__list_splice(others, &lane->queue);

    /* If the completions are in the task queue, their task frees the lane. */
    lane->closed = true;
    if (!lane->completions.sent) loop__lane_free(lane);
}
