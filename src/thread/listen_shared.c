/* loop_listen_shared: the first loop to name an address listens on it, and the rest join that one.
 */
#include "thread/balancer.h"

#include <string.h>

static struct loop__shared_listener *find_shared(struct loop__team *team, const char *address) {
    for (struct loop__link *link = team->listeners.next; link != &team->listeners;
         link = link->next) {
        struct loop__shared_listener *shared = (struct loop__shared_listener *)link;
        if (strcmp(shared->address, address) == 0) return shared;
    }
    return NULL;
}

static struct loop__listener *listener_of(const loop_t *loop, loop_id id) {
    return (struct loop__listener *)loop__object_of(loop, id);
}

/* A listener keeps its sockets for as long as it has a share, so another thread may read them. */
static loop_id join(loop_t *loop, struct loop__shared_listener *shared,
                    struct loop__listener_share *share, const loop_listen_options *options) {
    int fds[LOOP_MOST_ADDRESSES];
    const struct loop__listener_share *other = loop__listener_share_at(shared->shares.next);
    const int count = loop__listener_duplicate(other->balancer.inbox.listener, fds);
    if (count < 0) return count;
    const loop_id id = loop__listener_own(loop, fds, (size_t)count, options, NULL);
    if (id > 0) loop__listener_share_attach(share, shared, listener_of(loop, id));
    return id;
}

static loop_id create(loop_t *loop, struct loop__team *team, struct loop__listener_share *share,
                      const struct loop__listen_request *request) {
    const size_t size = strlen(request->address) + 1;
    struct loop__shared_listener *shared = loop__memory_new(loop, sizeof *shared + size);
    const loop_id id = shared ? loop__listen_as_requested(loop, request) : -ENOMEM;
    if (id < 0) {
        loop__memory_free(loop, shared);
        return id;
    }
    struct loop__listener *listener = listener_of(loop, id);
    *shared = (struct loop__shared_listener){.team = team, .file = listener->file};
    listener->file = NULL;
    memcpy(shared->address, request->address, size);
    loop__list_init(&shared->shares);
    loop__list_append(&team->listeners, &shared->link);
    loop__listener_share_attach(share, shared, listener);
    return id;
}

static loop_id create_or_join(loop_t *loop, const struct loop__listen_request *request) {
    const struct loop__member *member = loop__team_member(loop);
    struct loop__team *team = member ? member->team : NULL;
    if (!team || team->count == 1 || team->forked) return loop__listen_as_requested(loop, request);

    struct loop__listener_share *share = NULL;
    const int result = loop__listener_share_new(loop, &share);
    if (result != 0) return result;
    pthread_mutex_lock(&team->mutex);
    struct loop__shared_listener *shared = find_shared(team, request->address);
    const loop_id id =
        shared ? join(loop, shared, share, request->options) : create(loop, team, share, request);
    pthread_mutex_unlock(&team->mutex);
    if (id < 0) loop__listener_share_free(loop, share);
    return id;
}

loop_future loop_listen_shared(loop_t *loop, const char *address,
                               const loop_listen_options *options) {
    return loop__listen_on_host(loop, address, options, create_or_join);
}
