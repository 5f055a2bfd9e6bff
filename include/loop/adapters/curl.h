/* libcurl: an adapter that runs transfers on a loop, each as a future. The program links libcurl
 * itself. */
#ifndef LIBLOOP_ADAPTERS_CURL_H
#define LIBLOOP_ADAPTERS_CURL_H

#include <loop/future.h>

#include <curl/curl.h>
#include <errno.h>

/* A multi handle on a loop. The program may read `loop` and `multi`. */
typedef struct loop_curl {
    loop_t *loop;
    CURLM *multi;
    loop_id timer;
} loop_curl;

/* One transfer. The program sets `curl` and `easy`, and loop_curl_perform sets `done`. */
typedef struct loop_curl_transfer {
    loop_curl *curl;
    CURL *easy;
    loop_future done;
} loop_curl_transfer;

/* Makes the loop drive the multi handle. Start every transfer with loop_curl_perform, not with
 * curl_multi_add_handle. Call curl_multi_cleanup after the transfers' futures have settled and
 * before the loop is freed, and do not move or free `curl` until then. */
static inline void loop_curl_attach(loop_curl *curl, loop_t *loop, CURLM *multi);

/* Starts a transfer, and settles with its CURLcode. That is 0 for a success and positive for a
 * failure, so combinators such as loop_all treat both as a success. Fails with -ECANCELED if it is
 * interrupted. Do not move or free `transfer` until the future settles.
 *
 * It sets CURLOPT_PRIVATE for its own use. It also sets CURLOPT_QUICK_EXIT, so that a transfer
 * which ends during a name look-up leaves the resolver's thread to finish alone. Before version
 * 7.87 libcurl has no such option, and blocks the loop until the look-up returns. */
static inline loop_future loop_curl_perform(loop_curl_transfer *transfer);

/* ---- Implementation ---- */

static inline void loop__curl_end(loop_curl_transfer *transfer, int64_t result) {
    curl_multi_remove_handle(transfer->curl->multi, transfer->easy);
    loop_settle(transfer->curl->loop, transfer->done, result);
}

static inline void loop__curl_ready(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)loop;
    CURLM *multi = ((const loop_curl *)arg)->multi;
    int count = 0;
    const int in = events & LOOP_READ ? CURL_CSELECT_IN : 0;
    curl_multi_socket_action(multi, fd, in | (events & LOOP_WRITE ? CURL_CSELECT_OUT : 0), &count);
    for (const CURLMsg *done; (done = curl_multi_info_read(multi, &count));) {
        void *transfer = NULL;
        curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &transfer);
        loop__curl_end((loop_curl_transfer *)transfer, done->data.result);
    }
}

static inline void loop__curl_due(loop_t *loop, void *curl) {
    loop__curl_ready(loop, CURL_SOCKET_TIMEOUT, 0, curl);
}

/* Returning an error would end every transfer. So if the watcher cannot be made, this one waits
 * until its timeout, and the others continue. */
static inline int loop__curl_watch(CURL *easy, curl_socket_t fd, int what, void *curl,
                                   void *unused) {
    (void)easy, (void)unused;
    const unsigned events =
        (what & CURL_POLL_IN ? LOOP_READ : 0) | (what & CURL_POLL_OUT ? LOOP_WRITE : 0);
    loop_set_watch(((const loop_curl *)curl)->loop, fd, events, loop__curl_ready, curl);
    return 0;
}

static inline int loop__curl_set_timer(CURLM *multi, long ms, void *arg) {
    (void)multi;
    loop_curl *curl = (loop_curl *)arg;
    loop_cancel(curl->loop, curl->timer); /* harmless if it has fired */
    curl->timer = ms < 0 ? 0 : loop_after(curl->loop, ms * LOOP_MS, loop__curl_due, curl);
    return curl->timer < 0 ? -1 : 0;
}

static inline void loop__curl_interrupt(loop_t *loop, void *transfer) {
    (void)loop;
    loop__curl_end((loop_curl_transfer *)transfer, -ECANCELED);
}

static inline void loop_curl_attach(loop_curl *curl, loop_t *loop, CURLM *multi) {
    curl->loop = loop;
    curl->multi = multi;
    curl->timer = 0;
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, loop__curl_watch);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, curl);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, loop__curl_set_timer);
    curl_multi_setopt(multi, CURLMOPT_TIMERDATA, curl);
}

static inline loop_future loop_curl_perform(loop_curl_transfer *transfer) {
    transfer->done = loop_promise(transfer->curl->loop, loop__curl_interrupt, transfer);
    curl_easy_setopt(transfer->easy, CURLOPT_PRIVATE, transfer);
#if LIBCURL_VERSION_NUM >= 0x075700
    curl_easy_setopt(transfer->easy, CURLOPT_QUICK_EXIT, 1L);
#endif
    if (transfer->done.id > 0 && curl_multi_add_handle(transfer->curl->multi, transfer->easy)) {
        loop_settle(transfer->curl->loop, transfer->done, CURLE_FAILED_INIT);
    }
    return transfer->done;
}

#endif
