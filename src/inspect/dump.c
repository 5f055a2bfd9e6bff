/* Lists a loop's objects: what keeps it alive, who waits for what, and the rest. */
#include "inspect/printer.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

enum section { KEEPS_ALIVE, WAITS, IDLE, SECTIONS };

/* Each tag is a kind, except that a future may also be a coroutine or a job. */
enum { MOST_KINDS = LOOP__TAG_COUNT + 8 };

struct kind {
    const char *name;
    uint32_t counts[SECTIONS];
    uint8_t tag;
};

struct dump {
    loop_t *loop;
    const struct loop__inspector *inspector; /* or NULL */
    loop_ns now;
    struct kind kinds[MOST_KINDS];
    size_t kind_count;
    size_t totals[SECTIONS];
    struct loop__printer out;
};

/* ---- An object ---- */

/* A slot's number is shorter than an id, and among live objects it is as good. */
static void put_title(struct dump *dump, const struct loop__object *object,
                      const struct loop__description *description) {
    const struct loop__subject subject = loop__subject_of(object, description);
    loop__put(&dump->out, subject.kind);
    loop__put(&dump->out, " #");
    loop__put_integer(&dump->out, (uint32_t)subject.id);

    const char *name = loop__printer_name(&dump->out, dump->inspector, &subject);
    if (name == subject.kind) return;
    loop__put(&dump->out, " ");
    loop__put_quoted(&dump->out, name);
    if (!subject.activity || subject.fn || name == subject.activity) return;
    loop__put(&dump->out, ", ");
    loop__put(&dump->out, subject.activity);
}

static void put_times(struct dump *dump, const struct loop__description *description) {
    if (description->deadline >= LOOP_FOREVER) {
        loop__put(&dump->out, ", never due");
    } else if (description->deadline > dump->now) {
        loop__put(&dump->out, ", due in ");
        loop__put_duration(&dump->out, description->deadline - dump->now);
    } else if (description->deadline != LOOP__NO_TIME) {
        loop__put(&dump->out, ", due now");
    }
    if (description->period > 0) {
        loop__put(&dump->out, ", every ");
        loop__put_duration(&dump->out, description->period);
    }
}

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
    char terminated[sizeof(struct sockaddr_un) + 1];
};

/* Writes a socket's peer, or if it has none, its own address. */
static void put_address(struct dump *dump, int fd) {
    union address address;
    memset(&address, 0, sizeof address);
    socklen_t size = sizeof address.local;
    const bool has_peer = getpeername(fd, &address.any, &size) == 0;
    if (!has_peer && getsockname(fd, &address.any, &size) < 0) return;

    const int family = address.any.sa_family;
    char *path = address.local.sun_path;
    if (family == AF_UNIX && !path[0] && path[1]) path[0] = '@'; /* an abstract name */
    if (family == AF_UNIX ? !path[0] : family != AF_INET && family != AF_INET6) return;
    loop__put(&dump->out, has_peer ? ", peer " : ", bound to ");
    if (family == AF_UNIX) {
        loop__put_quoted(&dump->out, path);
        return;
    }
    const bool is_v6 = family == AF_INET6;
    char host[INET6_ADDRSTRLEN] = "";
    inet_ntop(family, is_v6 ? (void *)&address.v6.sin6_addr : (void *)&address.v4.sin_addr, host,
              sizeof host);
    loop__put(&dump->out, is_v6 ? "[" : "");
    loop__put(&dump->out, host);
    loop__put(&dump->out, is_v6 ? "]:" : ":");
    loop__put_integer(&dump->out, ntohs(is_v6 ? address.v6.sin6_port : address.v4.sin_port));
}

/* Writes such as "  3 tasks", unless the count is 0. */
static void put_count(struct dump *dump, const char *before, size_t count, const char *one,
                      const char *many) {
    if (count == 0) return;
    loop__put(&dump->out, before);
    loop__put_integer(&dump->out, (int64_t)count);
    loop__put(&dump->out, count == 1 ? one : many);
}

static void put_details(struct dump *dump, const struct loop__description *description) {
    static const char *const interests[] = {"", " for reading", " for writing",
                                            " for reading and writing"};
    put_times(dump, description);
    if (description->fd >= 0) {
        loop__put(&dump->out, ", fd ");
        loop__put_integer(&dump->out, description->fd);
        loop__put(&dump->out, interests[description->events & (LOOP_READ | LOOP_WRITE)]);
        put_address(dump, description->fd);
    }
    put_count(dump, ", ", description->unsent, " byte unsent", " bytes unsent");
    put_count(dump, ", ", description->unread, " byte unread", " bytes unread");
    if (description->signo) {
        loop__put(&dump->out, ", signal ");
        loop__put_integer(&dump->out, description->signo);
    }
    if (description->pid) {
        loop__put(&dump->out, ", pid ");
        loop__put_integer(&dump->out, description->pid);
    }
    if (description->path) {
        loop__put(&dump->out, ", on ");
        loop__put_quoted(&dump->out, description->path);
    }
    if (description->settled) loop__put(&dump->out, ", settled");
    if (description->then) {
        const struct loop__subject consumer = {.fn = description->then};
        loop__put(&dump->out, ", then ");
        loop__put_quoted(&dump->out, loop__printer_name(&dump->out, dump->inspector, &consumer));
    }
}

static void put_awaited(void *context, const struct loop__object *awaited) {
    struct dump *dump = context;
    struct loop__description description;
    loop__describe(dump->loop, awaited, &description, NULL, NULL);
    loop__put(&dump->out, "    awaits ");
    put_title(dump, awaited, &description);
    if (!description.activity) put_details(dump, &description);
    loop__put(&dump->out, "\n");
}

static void put_object(struct dump *dump, const struct loop__object *object) {
    struct loop__description description;
    loop__describe(dump->loop, object, &description, NULL, NULL);
    loop__put(&dump->out, "  ");
    put_title(dump, object, &description);
    put_details(dump, &description);
    loop__put(&dump->out, "\n");
    loop__describe(dump->loop, object, &description, put_awaited, dump);
}

/* ---- The lists ---- */

static void note_awaited(void *awaits, const struct loop__object *awaited) {
    (void)awaited;
    *(bool *)awaits = true;
}

/* Returns the object's section, and the name of its kind. */
static enum section classify(const loop_t *loop, const struct loop__object *object,
                             const char **kind) {
    struct loop__description description;
    bool awaits = false;
    loop__describe(loop, object, &description, note_awaited, &awaits);
    *kind = description.kind;
    return loop__keeps_alive(object) ? KEEPS_ALIVE : awaits || description.activity ? WAITS : IDLE;
}

static bool is_of(const struct kind *kind, const struct loop__object *object, const char *name) {
    return kind->tag == object->tag && (kind->name == name || strcmp(kind->name, name) == 0);
}

static void count_objects(struct dump *dump) {
    size_t position = 0;
    for (struct loop__object *object = NULL; (object = loop__next_object(dump->loop, &position));) {
        if (object->flags & LOOP__INTERNAL) continue;
        const char *name = NULL;
        const enum section section = classify(dump->loop, object, &name);
        size_t i = 0;
        while (i < dump->kind_count && !is_of(&dump->kinds[i], object, name)) i++;
        LOOP__ASSERT(i < MOST_KINDS);
        if (i == dump->kind_count)
            dump->kinds[dump->kind_count++] = (struct kind){.name = name, .tag = object->tag};
        dump->kinds[i].counts[section]++;
        dump->totals[section]++;
    }
}

static void put_section(struct dump *dump, enum section section) {
    for (const struct kind *kind = dump->kinds; kind < dump->kinds + dump->kind_count; kind++) {
        size_t position = 0;
        for (size_t left = kind->counts[section]; left > 0;) {
            const struct loop__object *object = loop__next_object(dump->loop, &position);
            const char *name = NULL;
            if (object->tag != kind->tag || object->flags & LOOP__INTERNAL ||
                classify(dump->loop, object, &name) != section || !is_of(kind, object, name))
                continue;
            put_object(dump, object);
            left--;
        }
    }
}

static void put_totals(struct dump *dump) {
    for (size_t i = 0; i < dump->kind_count; i++) {
        const struct kind *kind = &dump->kinds[i];
        const size_t count =
            (size_t)kind->counts[KEEPS_ALIVE] + kind->counts[WAITS] + kind->counts[IDLE];
        const char last = kind->name[strlen(kind->name) - 1];
        put_count(dump, i == 0 ? "In all: " : ", ", count, " ", " ");
        loop__put(&dump->out, kind->name);
        if (count > 1) loop__put(&dump->out, last == 's' || last == 'h' ? "es" : "s");
    }
    if (dump->kind_count > 0) loop__put(&dump->out, ".\n");
}

static size_t depth_of(const loop_t *loop, enum loop__occasion queue) {
    struct loop__queue_counter counter = {0};
    loop__queue_counter_update(loop, &counter, queue);
    return counter.depth;
}

int64_t loop_dump(loop_t *loop, int fd) {
    const int result = loop__check(loop);
    if (result < 0) return result;
    struct dump dump = {
        .loop = loop, .inspector = loop__inspector_of(loop), .now = loop_clock(loop)};
    loop__printer_open(loop, &dump.out, fd);
    count_objects(&dump);
    const size_t tasks = depth_of(loop, LOOP__FOR_TASK),
                 microtasks = depth_of(loop, LOOP__FOR_MICROTASK);
    const size_t senders = loop__live_sender_count(loop), posts = loop__uncollected_count(loop);
    const size_t total = dump.totals[KEEPS_ALIVE] + tasks + microtasks + senders + posts;
    if (total == 0) loop__put(&dump.out, "Nothing keeps the loop alive.\n");
    put_count(&dump, "", total, " thing keeps the loop alive:\n", " things keep the loop alive:\n");
    put_count(&dump, "  ", tasks, " task\n", " tasks\n");
    put_count(&dump, "  ", microtasks, " microtask\n", " microtasks\n");
    put_count(&dump, "  ", posts, " post\n", " posts\n");
    put_count(&dump, "  ", senders, " sender with keep_alive\n", " senders with keep_alive\n");
    put_section(&dump, KEEPS_ALIVE);

    put_count(&dump, "", dump.totals[WAITS], " waits without keeping it alive:\n",
              " wait without keeping it alive:\n");
    put_section(&dump, WAITS);
    put_count(&dump, "", dump.totals[IDLE], " other object exists:\n", " other objects exist:\n");
    put_section(&dump, IDLE);
    put_totals(&dump);
    return loop__printer_close(loop, &dump.out) < 0 ? dump.out.error : (int64_t)total;
}
