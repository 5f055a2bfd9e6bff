/* Name look-ups as futures. Each job owns all that it touches, so it can be abandoned. */
#include "net/address.h"
#include "pool/pool.h"

#include <string.h>

static void free_nothing(struct loop__job *job) {
    (void)job;
}

/* ---- From a name to addresses ---- */

struct forward {
    struct loop__job job;
    struct loop__target target;
    int type;
    loop_address *out;
    size_t capacity;
    loop_address found[];
};

static int64_t find_addresses(struct loop__job *job) {
    struct forward *self = (struct forward *)job;
    return loop__resolve_target(&self->target, self->type, self->found, self->capacity);
}

static void deliver_addresses(loop_t *loop, struct loop__job *job) {
    const struct forward *self = (struct forward *)job;
    if (job->result > 0) memcpy(self->out, self->found, (size_t)job->result * sizeof *self->found);
    loop__settle(loop, job->future, job->result);
}

static const struct loop__job_type forward_type = {
    .operation = {.name = "a name look-up",
                  .interrupt = loop__job_interrupt,
                  .describe = loop__job_describe},
    .lane = LOOP_LANE_LOOKUPS,
    .work = find_addresses,
    .finish = deliver_addresses,
    .abandon = free_nothing,
};

loop_future loop__lookup(loop_t *loop, const struct loop__target *target, int type,
                         loop_address *addresses, size_t capacity) {
    if (capacity > LOOP_MOST_ADDRESSES) capacity = LOOP_MOST_ADDRESSES;
    struct loop__job *job = NULL;
    const size_t size = sizeof(struct forward) + capacity * sizeof *addresses;
    const int result = loop__job_new(loop, &forward_type, size, &job);
    if (result < 0) return loop__failed(result);

    struct forward *self = (struct forward *)job;
    self->target = *target;
    self->type = type;
    self->out = addresses;
    self->capacity = capacity;
    return loop__job_start(loop, job);
}

loop_future loop_lookup(loop_t *loop, const char *name, loop_address *addresses, size_t capacity) {
    return loop_lookup_family(loop, name, AF_UNSPEC, addresses, capacity);
}

loop_future loop_lookup_family(loop_t *loop, const char *name, int family, loop_address *addresses,
                               size_t capacity) {
    struct loop__target target;
    int result = loop__admit(loop, addresses && capacity > 0);
    if (result == 0) result = loop__target_parse(&target, name, false);
    if (result == 0) result = loop__target_restrict(&target, family);
    if (result != 0) return loop__failed(result);
    if (loop__needs_resolver(&target)) return loop__lookup(loop, &target, 0, addresses, capacity);

    struct loop__future *future = NULL;
    result = loop__future_begin(loop, &forward_type.operation, &future);
    if (result < 0) return loop__failed(result);
    loop__settle(loop, future, (int64_t)loop__target_expand(&target, addresses, capacity));
    return loop__started(loop, future);
}

/* ---- From an address to its name ---- */

struct reverse {
    struct loop__job job;
    loop_address address;
    char *out;
    size_t size;
    char found[LOOP_NAME_SIZE];
};

static int64_t find_name(struct loop__job *job) {
    struct reverse *self = (struct reverse *)job;
    return loop__resolve_name(&self->address, self->found);
}

static void deliver_name(loop_t *loop, struct loop__job *job) {
    const struct reverse *self = (struct reverse *)job;
    if (job->result == 0) job->result = loop__copy_text(self->out, self->size, self->found);
    loop__settle(loop, job->future, job->result);
}

static const struct loop__job_type reverse_type = {
    .operation = {.name = "a reverse look-up",
                  .interrupt = loop__job_interrupt,
                  .describe = loop__job_describe},
    .lane = LOOP_LANE_LOOKUPS,
    .work = find_name,
    .finish = deliver_name,
    .abandon = free_nothing,
};

loop_future loop_lookup_name(loop_t *loop, const char *address, char *name, size_t size) {
    struct loop__target target = {0};
    struct loop__job *job = NULL;
    int result = loop__admit(loop, name && size > 0);
    if (result == 0) result = loop__target_parse(&target, address, false);
    if (result == 0 && target.host == LOOP__NAMED_HOST) result = -LOOP_ENOTNUMERIC;
    if (result == 0 && loop__is_local(&target.literal)) result = -EAFNOSUPPORT;
    if (result == 0) result = loop__job_new(loop, &reverse_type, sizeof(struct reverse), &job);
    if (result != 0) return loop__failed(result);

    struct reverse *self = (struct reverse *)job;
    loop__target_expand(&target, &self->address, 1);
    self->out = name;
    self->size = size;
    return loop__job_start(loop, job);
}
