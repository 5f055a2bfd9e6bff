/* Reports callbacks and chains of microtasks that took too long. */
#include "inspect/inspector.h"
#include "inspect/output.h"

#include <stdio.h>
#include <unistd.h>

#define DEFAULT_THRESHOLD (50 * LOOP_MS)

struct loop__stalls {
    loop_ns threshold;
    loop_stall_fn *on_stall;
    void *arg;
};

void loop__stall_print(const loop_stall *stall, bool is_over) {
    struct loop__output output = {.fd = STDERR_FILENO};
    loop__put(&output, "libloop: ");
    loop__put(&output, stall->kind);
    loop__put(&output, " ");
    loop__put_quoted(&output, stall->name);
    loop__put(&output, is_over ? " blocked the loop for " : " is still running after ");
    loop__put_duration(&output, stall->duration);
    if (stall->microtasks > 0) {
        loop__put(&output, " and ");
        loop__put_integer(&output, (int64_t)stall->microtasks);
        loop__put(&output, " microtasks");
    }
    loop__put(&output, "\n");
    loop__output_flush(&output);
}

loop_ns loop__stall_threshold(const struct loop__inspector *inspector) {
    return inspector->stalls ? inspector->stalls->threshold : DEFAULT_THRESHOLD;
}

loop_stall loop__stall_of(const struct loop__inspector *inspector, bool as_chain) {
    return (loop_stall){.kind = as_chain ? "microtask chain" : inspector->step.subject.kind,
                        .id = inspector->step.subject.id,
                        .microtasks = as_chain ? inspector->chain.length : 0};
}

/* The handler may change the label, and may stop the reports. */
static LOOP__SLOW void report(loop_t *loop, struct loop__inspector *inspector, bool as_chain,
                              loop_ns duration) {
    struct loop__names room = {0};
    char name[LOOP_LABEL_SIZE];
    snprintf(name, sizeof name, "%s",
             loop__name_of(&inspector->labels, &inspector->step.subject, &room));
    loop_stall stall = loop__stall_of(inspector, as_chain);
    stall.name = name;
    stall.duration = duration;

    if (inspector->watchdog) loop__watchdog_show(loop, inspector, false);
    if (inspector->stalls->on_stall) {
        inspector->stalls->on_stall(loop, &stall, inspector->stalls->arg);
    } else {
        loop__stall_print(&stall, true);
    }
    inspector->last_reading = 0;
}

void loop__stalls_judge(loop_t *loop, struct loop__inspector *inspector) {
    const struct loop__step *step = &inspector->step;
    const loop_ns threshold = inspector->stalls->threshold;
    const loop_ns chain_time = step->start + step->duration - inspector->chain.start;
    if (step->duration > threshold) {
        inspector->chain.length = 0; /* the microtasks that follow are not to blame */
        report(loop, inspector, false, step->duration);
    } else if (inspector->chain.length > 0 && chain_time > threshold &&
               !inspector->chain.reported) {
        inspector->chain.reported = true;
        report(loop, inspector, true, chain_time);
    }
}

/* ---- Starting and stopping ---- */

static void replace(loop_t *loop, struct loop__inspector *inspector, struct loop__stalls *stalls,
                    struct loop__watchdog *watchdog) {
    loop__watchdog_free(loop, inspector->watchdog);
    loop__deallocate(&loop->allocator, inspector->stalls);
    inspector->stalls = stalls;
    inspector->watchdog = watchdog;
    inspector->labels.lock = watchdog ? loop__watchdog_lock(watchdog) : NULL;
    loop__inspector_review(loop, inspector);
}

int loop_stall_start(loop_t *loop, const loop_stall_options *options) {
    static const loop_stall_options defaults;
    if (!options) options = &defaults;
    const bool valid = loop__is_zeroed(options->reserved, sizeof options->reserved);
    struct loop__inspector *inspector = NULL;
    int result = loop__inspector_open(loop, valid, &inspector);
    if (result < 0) return result;

    struct loop__stalls *stalls = loop__allocate(&loop->allocator, sizeof *stalls);
    if (!stalls) return -ENOMEM;
    *stalls = (struct loop__stalls){options->threshold > 0 ? options->threshold : DEFAULT_THRESHOLD,
                                    options->on_stall, options->arg};
    struct loop__watchdog *watchdog = NULL;
    if (options->watchdog > 0) {
        result = loop__watchdog_new(loop, &inspector->labels, options, &watchdog);
    }
    if (result < 0) {
        loop__deallocate(&loop->allocator, stalls);
        return result;
    }
    replace(loop, inspector, stalls, watchdog);
    return 0;
}

int loop_stall_stop(loop_t *loop) {
    if (!loop) return -EINVAL;
    struct loop__inspector *inspector = loop__inspector_find(loop);
    if (inspector) replace(loop, inspector, NULL, NULL);
    return 0;
}
