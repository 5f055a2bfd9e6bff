/* The channel's calls that block a plain thread. */
#include "base/clock.h"
#include "pool/spin.h"
#include "thread/channel.h"

/* macOS cannot set a condition's clock. Its relative wait follows the monotonic one. */
#ifdef __APPLE__
static int init_condition(pthread_cond_t *condition) {
    return -pthread_cond_init(condition, NULL);
}

static void wait_at_most(pthread_cond_t *condition, pthread_mutex_t *mutex, loop_ns duration) {
    const struct timespec time = loop__timespec(duration);
    pthread_cond_timedwait_relative_np(condition, mutex, &time);
}
#else
static int init_condition(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    int error = pthread_condattr_init(&attributes);
    if (error) return -error;
    error = pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    if (!error) error = pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
    return -error;
}

static void wait_at_most(pthread_cond_t *condition, pthread_mutex_t *mutex, loop_ns duration) {
    const loop_ns now = loop__monotonic();
    struct timespec time = loop__timespec(now % LOOP_SEC + duration);
    time.tv_sec += (time_t)(now / LOOP_SEC);
    pthread_cond_timedwait(condition, mutex, &time);
}
#endif

struct blocked_thread {
    struct loop__channel_waiter waiter;
    pthread_mutex_t mutex;
    pthread_cond_t condition;
    atomic_bool notified; /* set under the mutex */
};

static void notify(struct loop__channel_waiter *waiter) {
    struct blocked_thread *thread = (struct blocked_thread *)waiter;
    pthread_mutex_lock(&thread->mutex);
    atomic_store_explicit(&thread->notified, true, memory_order_relaxed);
    pthread_cond_signal(&thread->condition);
    pthread_mutex_unlock(&thread->mutex);
}

static bool is_notified(const void *arg) {
    const struct blocked_thread *thread = arg;
    return atomic_load_explicit(&thread->notified, memory_order_relaxed);
}

/* Takes the notification, or returns false at the deadline. It locks the mutex even if there is no
 * need to wait, so that the notifier has finished with it. */
static bool take_notification(struct blocked_thread *thread, loop_ns deadline) {
    pthread_mutex_lock(&thread->mutex);
    while (!is_notified(thread)) {
        if (deadline == LOOP_FOREVER) {
            pthread_cond_wait(&thread->condition, &thread->mutex);
            continue;
        }
        const loop_ns left = deadline - loop__monotonic();
        if (left <= 0) break;
        wait_at_most(&thread->condition, &thread->mutex, left);
    }
    const bool notified = is_notified(thread);
    atomic_store_explicit(&thread->notified, false, memory_order_relaxed);
    pthread_mutex_unlock(&thread->mutex);
    return notified;
}

/* Returns once the end may be ready, or the deadline has passed. */
static void wait_until(struct loop__channel_end *end, struct blocked_thread *thread,
                       loop_ns deadline) {
    static LOOP__THREAD_LOCAL struct loop__spin spin;
    if (!loop__channel_sleep(end, &thread->waiter)) return;
    if (loop__spin_pays(&spin)) loop__spin_until(&spin, is_notified, thread);
    if (!take_notification(thread, deadline) && !loop__channel_withdraw(end, &thread->waiter)) {
        take_notification(thread, LOOP_FOREVER);
    }
}

/* A move follows every wait, so no notification is wasted. pthread_cancel is held back, since it
 * would leave the waiter in the channel. */
static LOOP__NOINLINE int wait_and_move(struct loop__channel_end *end, void *item,
                                        loop_ns timeout) {
    struct blocked_thread thread = {.waiter.notify = notify, .mutex = PTHREAD_MUTEX_INITIALIZER};
    int result = init_condition(&thread.condition), cancel_state = 0;
    if (result < 0) return result;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);

    const loop_ns deadline = loop__deadline(loop__monotonic(), timeout);
    do {
        wait_until(end, &thread, deadline);
        result = loop__channel_move(end, item);
    } while (result == -EAGAIN && loop__monotonic() < deadline);

    pthread_cond_destroy(&thread.condition);
    pthread_mutex_destroy(&thread.mutex);
    pthread_setcancelstate(cancel_state, &cancel_state);
    return result == -EAGAIN ? -ETIMEDOUT : result;
}

static int move(struct loop__channel_end *end, void *item, loop_ns timeout) {
    if (loop__current) return -LOOP_EWOULDSTALL;
    loop__channel_lock(end);
    int result = loop__channel_move_locked(end, item);
    if (result != -EAGAIN) return result;
    if (timeout <= 0) {
        loop__channel_unlock(end);
        return -ETIMEDOUT;
    }
    loop__channel_ref(end->channel);
    loop__channel_unlock(end);
    result = wait_and_move(end, item, timeout);
    loop__channel_unref(end->channel);
    return result;
}

int loop_thread_channel_send_blocking(loop_thread_channel *channel, const void *item,
                                      loop_ns timeout) {
    return channel && item ? move(&channel->sending, (void *)item, timeout) : -EINVAL;
}

int loop_thread_channel_receive_blocking(loop_thread_channel *channel, void *item,
                                         loop_ns timeout) {
    return channel && item ? move(&channel->receiving, item, timeout) : -EINVAL;
}
