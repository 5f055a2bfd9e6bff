/* Seeded random use of one stream, judged by what its peer sees. For every run:
 *
 * - The peer gets every accepted byte once and in order, or one side learns of the loss.
 * - A peer that makes progress is not cut off, and its input is read within a few turns.
 * - Memory and descriptors stay within the documented bounds.
 *
 * LOOP_TEST_SEED chooses the first seed, and LOOP_TEST_ROUNDS how many follow. */
#ifndef TEST_END_TO_END_H
#define TEST_END_TO_END_H

#include <loop.h>

#include <sys/types.h>

/* How the peer uses its non-blocking descriptor. With a filter on the stream, such as TLS, these
 * speak the filter's protocol. `read` and `write` return what read(2) and write(2) do. */
struct peer_protocol {
    /* Called for each new connection, before any traffic. It may run the loop, and may be NULL. */
    void (*start)(loop_t *loop, loop_id stream, int peer);

    ssize_t (*read)(int peer, void *buffer, size_t size);
    ssize_t (*write)(int peer, const void *data, size_t size);

    bool needs_sockets; /* it cannot run over a pipe */

    /* It sends bytes in records, of which a part counts for nothing, and it has a closing message
     * that the peer never sends. */
    bool has_records;
};

extern const struct peer_protocol plain_peer;

/* Runs the seeds: `rounds` of them, unless the environment says otherwise. */
void run_end_to_end(const struct peer_protocol *protocol, int rounds);

/* A teardown for the test that calls it, which names the seed that failed. */
int tear_down_end_to_end(void **state);

#endif
