/* loop_main_threads: runs a loop on each of several threads, and stops them together. */
#include "thread/team.h"

#include "base/processors.h"
#include "base/thread.h"
#include "future/waiter.h"

struct membership {
    struct loop__layer layer;
    struct loop__member *member;
};

struct loop__member *loop__team_member(const loop_t *loop) {
    const struct membership *membership = loop__layer_find(loop, LOOP__TEAM_LAYER);
    return membership ? membership->member : NULL;
}

unsigned loop_processor_count(void) {
    const long count = loop__processors();
    return count < 1 ? 1 : count > LOOP_MOST_THREADS ? LOOP_MOST_THREADS : (unsigned)count;
}

int loop_thread_index(loop_t *loop) {
    const int result = loop__check(loop);
    const struct loop__member *member = result == 0 ? loop__team_member(loop) : NULL;
    return member ? (int)(member - member->team->members) : result;
}

int loop_thread_count(loop_t *loop) {
    const int result = loop__check(loop);
    if (result < 0) return result;
    const struct loop__member *member = loop__team_member(loop);
    return member ? (int)member->team->count : 1;
}

/* ---- Stopping ---- */

static void stop_member(struct loop__member *member) {
    if (member->stopped) return;
    member->stopped = true;
    if (loop__list_empty(&member->stop_waiters)) loop_interrupt(member->loop, member->start);
    loop__waiters_settle(member->loop, &member->stop_waiters, 0);
}

static void on_stop_mail(loop_t *loop, struct loop__node *node) {
    (void)loop;
    stop_member(LOOP__CONTAINER_OF(node, struct loop__member, stop_mail.node));
}

static void stop_others(const struct loop__member *self) {
    struct loop__team *team = self->team;
    if (atomic_exchange(&team->stopping, true)) return;
    for (struct loop__member *each = team->members; each < team->members + team->count; each++) {
        if (each != self) loop__send(each->sender, &each->stop_mail);
    }
}

loop_future loop_wait_stop(loop_t *loop) {
    static const struct loop__operation operation = {.name = "waiting for the stop",
                                                     .interrupt = loop__waiter_interrupt};
    struct loop__future *future = NULL;
    const int result = loop__future_begin(loop, &operation, &future);
    if (result < 0) return loop__failed(result);
    struct loop__member *member = loop__team_member(loop);
    if (!member) return loop__completed(loop, future, -LOOP_ENOTHREADS);
    if (member->stopped) return loop__completed(loop, future, 0);
    loop__waiter_add(&member->stop_waiters, future, NULL);
    loop__set_active(loop, &future->object, true);
    return loop__handle_of(future);
}

/* ---- One member ---- */

static void finish(struct loop__member *member, int64_t result) {
    if (member->finished) return;
    member->finished = true;
    member->result = result;
    member->rank = member->team->finished++;
    if (result < 0) stop_others(member);
}

static void start_returned(loop_t *loop, int64_t result, void *member) {
    finish(member, result);
    loop_stop(loop);
}

static void run_member(struct loop__member *member) {
    loop_t *loop = member->loop;
    member->start = loop_spawn(loop, member->team->start, member->team->arg);
    if (member->start.id < 0) {
        finish(member, member->start.id);
    } else {
        loop_then(loop, member->start, start_returned, member);
    }
    while (!member->finished) {
        bool stopped = false;
        const int result = loop__run(loop, &stopped);
        if (result < 0 || !stopped) finish(member, result < 0 ? result : -EDEADLK);
        if (member->finished) break;
        stop_others(member);
        stop_member(member);
    }
    loop_free(loop);
}

static void *run_thread(void *arg) {
    struct loop__member *member = arg;
    pthread_mutex_lock(&member->team->mutex);
    const bool launched = member->team->launched;
    pthread_mutex_unlock(&member->team->mutex);
    if (launched) run_member(member);
    return NULL;
}

static void after_fork(loop_t *loop, struct loop__layer *layer) {
    (void)loop;
    ((struct membership *)layer)->member->team->forked = true;
}

static int make_member(struct loop__team *team, struct loop__member *member,
                       const loop_options *options) {
    static const struct loop__layer_ops ops = {
        .key = LOOP__TEAM_LAYER, .size = sizeof(struct membership), .after_fork = after_fork};
    member->team = team;
    member->stop_mail.node.run = on_stop_mail;
    loop__list_init(&member->stop_waiters);
    loop__list_init(&member->shares);
    member->loop = loop_new(options);
    member->sender = member->loop ? loop_sender_new(member->loop, false) : NULL;
    if (!member->sender) return -errno;
    struct membership *membership = loop__layer_add(member->loop, &ops);
    if (!membership) return -ENOMEM;
    membership->member = member;
    return 0;
}

/* ---- The team ---- */

/* Makes a thread for each member but the first, and counts them in *started. */
static int launch(struct loop__team *team, unsigned *started) {
    int result = 0;
    pthread_mutex_lock(&team->mutex);
    while (result == 0 && *started + 1 < team->count) {
        struct loop__member *member = &team->members[*started + 1];
        result = loop__create_thread(&member->thread, run_thread, member);
        *started += result == 0;
    }
    team->launched = result == 0;
    pthread_mutex_unlock(&team->mutex);
    return result;
}

/* A stop makes others fail with -ECANCELED, which must not hide a real failure. */
static bool comes_before(const struct loop__member *a, const struct loop__member *b) {
    const bool a_cancelled = a->result == -ECANCELED, b_cancelled = b->result == -ECANCELED;
    return a_cancelled == b_cancelled ? a->rank < b->rank : b_cancelled;
}

static int64_t first_failure(const struct loop__team *team) {
    const struct loop__member *first = NULL;
    for (unsigned i = 0; i < team->count; i++) {
        const struct loop__member *each = &team->members[i];
        if (each->result < 0 && (!first || comes_before(each, first))) first = each;
    }
    return first ? first->result : 0;
}

static int64_t run_team(struct loop__team *team, const loop_options *options) {
    int result = 0;
    unsigned started = 0;
    for (unsigned i = 0; i < team->count && result == 0; i++) {
        result = make_member(team, &team->members[i], options);
    }
    if (result == 0) result = launch(team, &started);
    if (result == 0) run_member(&team->members[0]);
    for (unsigned i = 1; i <= started && !team->forked; i++) {
        pthread_join(team->members[i].thread, NULL);
    }
    for (unsigned i = 0; i < team->count; i++) {
        if (!team->launched) loop_free(team->members[i].loop);
        loop_sender_free(team->members[i].sender);
    }
    return result < 0 ? result : first_failure(team);
}

int64_t loop_main_threads(const loop_options *options, unsigned count, loop_coroutine_fn *start,
                          void *arg) {
    if (!start || count > LOOP_MOST_THREADS) return -EINVAL;
    if (count == 0) count = loop_processor_count();
    const struct loop__allocator allocator =
        loop__allocator_from(options ? options : &(loop_options){0});
    struct loop__team *team =
        loop__allocate_zeroed(&allocator, sizeof *team + count * sizeof *team->members);
    if (!team) return -ENOMEM;
    team->start = start;
    team->arg = arg;
    team->count = count;
    loop__list_init(&team->listeners);
    int64_t result = -pthread_mutex_init(&team->mutex, NULL);
    if (result == 0) {
        result = run_team(team, options);
        if (!team->forked) pthread_mutex_destroy(&team->mutex);
    }
    loop__deallocate(&allocator, team);
    return result;
}
