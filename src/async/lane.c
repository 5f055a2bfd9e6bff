/* One lane of the pool: a line of jobs, and the threads that run them.
 *
 * The loop adds a job to the inbox without the lock, and threads move the inbox to the line under
 * it. A lookout is a thread that will look for a job soon without being woken. The rule is that
 * while a job waits and may start, there is a lookout. So a burst costs the loop one wake-up, and
 * each thread that takes a job wakes the next. The loop wakes one more before it sleeps. */
#include "async/lane.h"

#include "async/spin.h"
#include "base/clock.h"
#include "base/thread.h"
#include "core/doorbell.h"

#include <stdlib.h>

enum stage { WAITING, RUNNING, ABANDONED, RETURNED };

struct worker {
    struct loop__lane *lane;
    struct worker *next, *next_idle;
    pthread_t thread;
    pthread_cond_t wake;
    struct loop__job *job; /* that it is running */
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
    unsigned limit; /* changed under the lock */
    size_t out;     /* jobs that it expects back */
    bool collecting;
    bool added; /* a job, since the last flush */

    _Alignas(LOOP__CACHE_LINE) _Atomic(struct loop__link *) inbox; /* the newest first */

    _Alignas(LOOP__CACHE_LINE) atomic_bool needs_lookout;
    atomic_uint abandoned;
    struct loop__spin spin;

    /* Under the lock. */
    _Alignas(LOOP__CACHE_LINE) struct loop__lock lock;
    struct loop__link line, returned;
    struct worker *idle; /* the warmest first */
    unsigned running, lookouts;
    unsigned references; /* the loop's, and each orphaned thread's */
    bool announced;      /* `news` is on its way to the loop */
    bool paused, closed;
    struct loop__node news;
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
static void unlock_and_leave(struct loop__lane *lane) {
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
    for (struct loop__link *place = &lane->line; link;) {
        struct loop__link *older = link->next;
        loop__list_append(place, link);
        place = link;
        link = older;
    }
}

/* Once loop_free has begun it is about to interrupt every job, so none is to start meanwhile. */
static bool has_room(const struct loop__lane *lane) {
    return lane->running < lane->limit && !lane->paused;
}

static bool can_start(const struct loop__lane *lane) {
    return has_room(lane) && (!loop__list_empty(&lane->line) || lane->inbox);
}

/* Makes a lookout of an idle thread, if a job can start. Gives it, for the caller to signal. */
static struct worker *rouse(struct loop__lane *lane) {
    struct worker *worker = lane->idle;
    if (!worker || !can_start(lane)) return NULL;
    lane->idle = worker->next_idle;
    worker->idle = false;
    lane->lookouts++;
    lane->needs_lookout = false;
    return worker;
}

/* Restores the rule, and gives a thread that the caller must signal, or NULL. The flag is written
 * before the inbox is read, and the loop does the reverse, so one of them sees the other. */
static struct worker *appoint_lookout(struct loop__lane *lane) {
    const bool needed = lane->lookouts == 0 && lane->idle && has_room(lane);
    if (needed != lane->needs_lookout) lane->needs_lookout = needed;
    return needed ? rouse(lane) : NULL;
}

static void unlock_and_signal(struct loop__lane *lane, struct worker *worker) {
    unlock(lane);
    if (worker) pthread_cond_signal(&worker->wake);
}

static void unlock_with_lookout(struct loop__lane *lane) {
    unlock_and_signal(lane, appoint_lookout(lane));
}

/* ---- On a lane's thread: each of these is entered and left with the lock, as a lookout ---- */

/* If the loop cannot be woken there is nobody to tell, so this tries until it has the news. */
static void announce(struct loop__lane *lane) {
    lane->announced = true;
    unlock(lane);
    int result = loop__send(lane->sender, &lane->news);
    lock(lane);
    while (LOOP__UNLIKELY(result < 0) && lane->announced) {
        const struct timespec pause = loop__timespec(LOOP_MS);
        unlock(lane);
        nanosleep(&pause, NULL);
        result = loop__ring(lane->loop);
        lock(lane);
    }
}

static void run_next(struct loop__lane *lane, struct worker *worker) {
    if (loop__list_empty(&lane->line)) empty_inbox(lane);
    struct loop__job *job = (struct loop__job *)loop__list_shift(&lane->line);
    job->stage = RUNNING;
    worker->job = job;
    lane->running++;
    lane->lookouts--;
    unlock_with_lookout(lane);

    current_job = job;
    job->result = job->type->work(job);
    current_job = NULL;

    lock(lane);
    worker->job = NULL;
    lane->running--;
    lane->lookouts++;
    if (LOOP__UNLIKELY(job->stage == ABANDONED)) {
        job->type->abandon(job);
        free(job);
        lane->abandoned--;
        return;
    }
    job->stage = RETURNED;
    loop__list_append(&lane->returned, &job->link);
    if (!lane->announced) announce(lane);
}

static bool has_inbox(const void *lane) {
    return atomic_load_explicit(&((const struct loop__lane *)lane)->inbox, memory_order_relaxed);
}

static void rest(struct loop__lane *lane, struct worker *worker) {
    if (lane->lookouts == 1 && loop__spin_pays(&lane->spin)) {
        unlock_with_lookout(lane);
        loop__spin_until(&lane->spin, has_inbox, lane);
        lock(lane);
        if (can_start(lane) || lane->closed) return;
    }
    lane->lookouts--;
    worker->idle = true;
    worker->next_idle = lane->idle;
    lane->idle = worker;
    appoint_lookout(lane); /* itself, if any */
    while (worker->idle && !lane->closed) pthread_cond_wait(&worker->wake, &lane->lock.mutex);
}

static void *serve(void *arg) {
    struct worker *worker = arg;
    struct loop__lane *lane = worker->lane;
    lock(lane);
    lane->lookouts++;
    while (!lane->closed) {
        if (can_start(lane)) {
            run_next(lane, worker);
        } else {
            rest(lane, worker);
        }
    }
    if (worker->orphaned) {
        unlock_and_leave(lane);
    } else {
        unlock(lane);
    }
    return NULL;
}

/* ---- On the loop's thread ---- */

static void collect(loop_t *loop, struct loop__node *node) {
    struct loop__lane *lane = LOOP__OWNER(node, struct loop__lane, news);
    lane->collecting = true;
    loop__check_fork(loop);
    lane->collecting = false;
    if (LOOP__UNLIKELY(lane->closed)) {
        loop__lane_free(lane);
        return;
    }
    struct loop__link jobs;
    loop__list_init(&jobs);
    lock(lane);
    loop__list_splice(&jobs, &lane->returned);
    lane->announced = false;
    unlock(lane);
    while (!loop__list_empty(&jobs)) {
        lane->out--;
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
                                .news.run = collect};
    loop__list_init(&lane->line);
    loop__list_init(&lane->returned);

    lane->sender = loop_sender_new(loop, false);
    const int result = lane->sender ? loop__lock_init(&lane->lock) : -errno;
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
    unlock_and_leave(lane);
}

static LOOP__SLOW int add_worker(struct loop__lane *lane) {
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
    const int result = is_short_of_threads(lane, lane->limit, lane->out + 1) ? add_worker(lane) : 0;
    return lane->workers ? 0 : result;
}

int loop__lane_set_limit(struct loop__lane *lane, unsigned limit) {
    while (limit > lane->limit && is_short_of_threads(lane, limit, lane->out)) {
        const int result = add_worker(lane);
        if (result < 0) return result;
    }
    lock(lane);
    lane->limit = limit;
    unlock_with_lookout(lane);
    return 0;
}

void loop__lane_add(struct loop__lane *lane, struct loop__job *job) {
    job->stage = WAITING;
    lane->out++;
    lane->added = true;
    job->link.next = atomic_load_explicit(&lane->inbox, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&lane->inbox, &job->link.next, &job->link)) continue;
    if (!lane->needs_lookout) return;
    lock(lane);
    unlock_with_lookout(lane);
}

enum loop__recall loop__lane_recall(struct loop__lane *lane, struct loop__job *job) {
    enum loop__recall outcome = LOOP__WILL_RETURN;
    lock(lane);
    lane->paused = lane->loop->closing;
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
    lane->out -= outcome != LOOP__WILL_RETURN;
    return outcome;
}

static bool has_rung(const void *loop) {
    return atomic_load_explicit(&((const loop_t *)loop)->doorbell, memory_order_relaxed);
}

void loop__lane_flush(struct loop__lane *lane) {
    if (LOOP__UNLIKELY(lane->paused)) { /* what is left must run */
        lock(lane);
        lane->paused = false;
        unlock_with_lookout(lane);
    }
    if (!lane->added || !loop__queue_empty(&lane->loop->tasks)) return;
    lane->added = false;
    if (lane->out > 0 && loop__spin_pays(&lane->spin)) {
        loop__spin_until(&lane->spin, has_rung, lane->loop);
    }
    /* The lookout may be queued behind a busy thread, while this processor is about to be idle. */
    if (lane->out > 1 && !has_rung(lane->loop)) {
        lock(lane);
        unlock_and_signal(lane, rouse(lane));
    }
}

static bool is_queued(const struct loop__lane *lane) {
    const struct loop__node *node = lane->loop->tasks.first;
    while (node && node != &lane->news) node = node->next;
    return node != NULL;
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
    loop__list_splice(others, &lane->line);

    /* A task that is queued, or has just begun, frees the lane itself. */
    lane->closed = true;
    if (!lane->collecting && !is_queued(lane)) loop__lane_free(lane);
}
