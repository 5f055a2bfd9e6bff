/* Keeps lingering sockets to a small share of the process's descriptors. */
#include "stream/stream.h"

#include <limits.h>
#include <sys/resource.h>

/* Together, all loops may use one descriptor in eight for lingering. Each loop may always use a
 * few, so that a busy one does not leave the others without. */
enum { DESCRIPTORS_FOR_EACH_LINGERER = 8, ALWAYS_ALLOWED = 4 };

/* The limit rarely changes, and reading it is a system call, so one reading serves many closes. */
enum { USES_OF_A_READING = 32 };

static atomic_size_t count_in_process;

void loop__linger_add(loop_t *loop, struct loop__stream *stream) {
    struct loop__streams *streams = loop__streams_of(loop);
    loop__list_cut(&stream->link);
    loop__list_append(&streams->lingering, &stream->link);
    streams->lingering_count++;
    atomic_fetch_add_explicit(&count_in_process, 1, memory_order_relaxed);
}

void loop__linger_remove(loop_t *loop, struct loop__stream *stream) {
    loop__list_remove(&stream->link);
    loop__streams_of(loop)->lingering_count--;
    atomic_fetch_sub_explicit(&count_in_process, 1, memory_order_relaxed);
}

/* Returns how many sockets may linger in the whole process. */
static size_t allowance(struct loop__streams *streams) {
    if (streams->allowance_uses++ % USES_OF_A_READING == 0) {
        struct rlimit limit;
        const bool is_limited = getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < INT_MAX;
        streams->allowance =
            (is_limited ? (size_t)limit.rlim_cur : INT_MAX) / DESCRIPTORS_FOR_EACH_LINGERER;
    }
    return streams->allowance;
}

struct loop__stream *loop__linger_excess(const loop_t *loop) {
    struct loop__streams *streams = loop__streams_of(loop);
    if (streams->lingering_count <= ALWAYS_ALLOWED ||
        atomic_load_explicit(&count_in_process, memory_order_relaxed) <= allowance(streams)) {
        return NULL;
    }
    return LOOP__CONTAINER_OF(streams->lingering.next, struct loop__stream, link);
}
