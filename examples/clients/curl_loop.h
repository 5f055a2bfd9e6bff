/* Runs libcurl's transfers on a loop, each as a future. */
#ifndef CURL_LOOP_H
#define CURL_LOOP_H

#include <loop/future.h>

#include <curl/curl.h>
#include <errno.h>

struct curl_loop {
    loop_t *loop;
    CURLM *multi;
    loop_id timer;
};

/* The caller sets the first two, and keeps it in place until the future has settled. */
struct curl_transfer {
    struct curl_loop *curl;
    CURL *easy;
    loop_future done;
};

static inline void curl_loop_end(struct curl_transfer *transfer, int64_t result) {
    curl_multi_remove_handle(transfer->curl->multi, transfer->easy);
    loop_settle(transfer->curl->loop, transfer->done, result);
}

static inline void curl_loop_ready(loop_t *loop, int fd, unsigned events, void *multi) {
    (void)loop;
    int count = 0;
    int in = events & LOOP_READ ? CURL_CSELECT_IN : 0;
    curl_multi_socket_action(multi, fd, in | (events & LOOP_WRITE ? CURL_CSELECT_OUT : 0), &count);
    for (const CURLMsg *done; (done = curl_multi_info_read(multi, &count));) {
        void *transfer = NULL;
        curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &transfer);
        curl_loop_end(transfer, done->data.result);
    }
}

static inline void curl_loop_due(loop_t *loop, void *multi) {
    curl_loop_ready(loop, CURL_SOCKET_TIMEOUT, 0, multi);
}

/* If a watcher cannot be had, its transfer runs into its time limit and the others go on. */
static inline int curl_loop_watch(CURL *easy, curl_socket_t fd, int what, void *arg, void *unused) {
    (void)easy, (void)unused;
    const struct curl_loop *curl = arg;
    unsigned events =
        (what & CURL_POLL_IN ? LOOP_READ : 0) | (what & CURL_POLL_OUT ? LOOP_WRITE : 0);
    loop_set_watch(curl->loop, fd, events, curl_loop_ready, curl->multi);
    return 0;
}

static inline int curl_loop_arm(CURLM *multi, long ms, void *arg) {
    struct curl_loop *curl = arg;
    loop_cancel(curl->loop, curl->timer); /* harmless if it has fired */
    curl->timer = ms < 0 ? 0 : loop_after(curl->loop, ms * LOOP_MS, curl_loop_due, multi);
    return curl->timer < 0 ? -1 : 0;
}

static inline void curl_loop_interrupt(loop_t *loop, void *transfer) {
    (void)loop;
    curl_loop_end(transfer, -ECANCELED);
}

/* Keep `curl` in place until curl_multi_cleanup, which must come before the loop is gone. */
static inline void curl_loop_attach(struct curl_loop *curl, loop_t *loop, CURLM *multi) {
    *curl = (struct curl_loop){.loop = loop, .multi = multi};
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, curl_loop_watch);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, curl);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, curl_loop_arm);
    curl_multi_setopt(multi, CURLMOPT_TIMERDATA, curl);
}

/* Gives the transfer's CURLcode, or -errno if it could not start or was interrupted. */
static inline loop_future curl_loop_perform(struct curl_transfer *transfer) {
    transfer->done = loop_promise(transfer->curl->loop, curl_loop_interrupt, transfer);
    curl_easy_setopt(transfer->easy, CURLOPT_PRIVATE, transfer);
    if (transfer->done.id > 0 && curl_multi_add_handle(transfer->curl->multi, transfer->easy))
        curl_loop_end(transfer, CURLE_FAILED_INIT);
    return transfer->done;
}

#endif
