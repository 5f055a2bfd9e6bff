/* Lists what keeps a loop alive, and who waits for what. It needs no memory. */
#include "inspect/inspector.h"
#include "inspect/output.h"

struct dump {
    loop_t *loop;
    const struct loop__labels *labels;
    loop_ns now;
    struct loop__names names;
    struct loop__output out;
};

/* ---- An object ---- */

/* A slot's number is shorter than an id, and among live objects it is as good. */
static void put_title(struct dump *dump, const struct loop__object *object,
                      const struct loop__description *description) {
    const struct loop__subject subject = loop__subject_of(object, description);
    loop__put(&dump->out, subject.kind);
    loop__put(&dump->out, " #");
    loop__put_integer(&dump->out, (uint32_t)subject.id);

    const char *name = loop__name_of(dump->labels, &subject, &dump->names);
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

static void put_details(struct dump *dump, const struct loop__description *description) {
    static const char *const interests[] = {"", " for reading", " for writing",
                                            " for reading and writing"};
    put_times(dump, description);
    if (description->fd >= 0) {
        loop__put(&dump->out, ", fd ");
        loop__put_integer(&dump->out, description->fd);
        loop__put(&dump->out, interests[description->events & (LOOP_READ | LOOP_WRITE)]);
    }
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
        loop__put_quoted(&dump->out, loop__name_of(dump->labels, &consumer, &dump->names));
    }
}

static void put_awaited(void *context, const struct loop__object *awaited) {
    struct dump *dump = context;
    struct loop__description description;
    loop__describe(dump->loop, awaited, &description);
    loop__put(&dump->out, "    awaits ");
    put_title(dump, awaited, &description);
    if (!description.activity) put_details(dump, &description); /* it may have no line of its own */
    loop__put(&dump->out, "\n");
}

static void put_object(struct dump *dump, const struct loop__object *object) {
    struct loop__description description;
    loop__describe(dump->loop, object, &description);
    loop__put(&dump->out, "  ");
    put_title(dump, object, &description);
    put_details(dump, &description);
    loop__put(&dump->out, "\n");
    loop__each_awaited(dump->loop, object, put_awaited, dump);
}

/* ---- The lists ---- */

typedef bool filter_fn(const loop_t *loop, const struct loop__object *object);

static bool is_work(const loop_t *loop, const struct loop__object *object) {
    (void)loop;
    return loop__is_work(object);
}

static void note_awaited(void *awaits, const struct loop__object *awaited) {
    (void)awaited;
    *(bool *)awaits = true;
}

static bool only_waits(const loop_t *loop, const struct loop__object *object) {
    if (loop__is_work(object)) return false;
    struct loop__description description;
    bool awaits = false;
    loop__ask(loop, object, &description, note_awaited, &awaits);
    return awaits || description.activity;
}

/* Gives how many objects pass the filter. It lists them too, unless `dump` is NULL. */
static size_t select_objects(const loop_t *loop, filter_fn *filter, struct dump *dump) {
    size_t count = 0, number = 0;
    for (struct loop__object *object = NULL; (object = loop__slots_next(&loop->slots, &number));) {
        if (!filter(loop, object)) continue;
        count++;
        if (dump) put_object(dump, object);
    }
    return count;
}

static size_t depth_of(const loop_t *loop, const struct loop__queue *queue) {
    struct loop__census census = {0};
    loop__census_update(loop, &census, queue);
    return census.depth;
}

/* Writes a line such as "  3 tasks", unless the count is 0. */
static void put_count(struct dump *dump, const char *indent, size_t count, const char *one,
                      const char *many) {
    if (count == 0) return;
    loop__put(&dump->out, indent);
    loop__put_integer(&dump->out, (int64_t)count);
    loop__put(&dump->out, count == 1 ? one : many);
}

int64_t loop_dump(loop_t *loop, int fd) {
    static const struct loop__labels no_labels;
    if (!loop) return -EINVAL;
    loop__check_fork(loop);
    const struct loop__inspector *inspector = loop__inspector_find(loop);
    struct dump dump = {.loop = loop,
                        .labels = inspector ? &inspector->labels : &no_labels,
                        .now = loop_clock(loop),
                        .out.fd = fd};

    const size_t tasks = depth_of(loop, &loop->tasks),
                 microtasks = depth_of(loop, &loop->microtasks);
    const size_t senders = loop__keepers(loop), posts = loop__uncollected(loop);
    const size_t total = select_objects(loop, is_work, NULL) + tasks + microtasks + senders + posts;
    if (total == 0) loop__put(&dump.out, "Nothing keeps the loop alive.\n");
    put_count(&dump, "", total, " thing keeps the loop alive:\n", " things keep the loop alive:\n");
    put_count(&dump, "  ", tasks, " task\n", " tasks\n");
    put_count(&dump, "  ", microtasks, " microtask\n", " microtasks\n");
    put_count(&dump, "  ", posts, " post\n", " posts\n");
    put_count(&dump, "  ", senders, " sender with keep_alive\n", " senders with keep_alive\n");
    select_objects(loop, is_work, &dump);

    put_count(&dump, "", select_objects(loop, only_waits, NULL),
              " waits without keeping it alive:\n", " wait without keeping it alive:\n");
    select_objects(loop, only_waits, &dump);
    return loop__output_flush(&dump.out) < 0 ? dump.out.error : (int64_t)total;
}
