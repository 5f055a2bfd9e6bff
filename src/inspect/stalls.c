/* Reports callbacks and chains of microtasks that took too long. */
#include "inspect/inspector.h"
#include "inspect/printer.h"

#include <stdio.h>
#include <unistd.h>

void loop__stall_print(const loop_stall *stall, bool is_over) {
    struct loop__printer printer;
    loop__printer_init(&printer, STDERR_FILENO);
    loop__put(&printer, "libloop: ");
    loop__put(&printer, stall->kind);
    loop__put(&printer, " ");
    loop__put_quoted(&printer, stall->name);
    loop__put(&printer, is_over ? " blocked the loop for " : " is still running after ");
    loop__put_duration(&printer, stall->duration);
    if (stall->microtasks > 0) {
        loop__put(&printer, " and ");
        loop__put_integer(&printer, (int64_t)stall->microtasks);
        loop__put(&printer, " microtasks");
    }
    loop__put(&printer, "\n");
    loop__printer_flush(&printer);
}

loop_stall loop__stall_of(const struct loop__inspector *inspector, bool as_chain) {
    return (loop_stall){.kind = as_chain ? "microtask chain" : inspector->step.subject.kind,
                        .id = inspector->step.subject.id,
                        .microtasks = as_chain ? inspector->chain.length : 0};
}

/* The handler may change the label, and may stop the reports. */
static LOOP__NOINLINE void report(loop_t *loop, struct loop__inspector *inspector, bool as_chain,
                                  loop_ns duration) {
    struct loop__name buffer = {0};
    const char *name = loop__name_of(inspector, &inspector->step.subject, &buffer);
    if (name != buffer.text) snprintf(buffer.text, sizeof buffer.text, "%s", name);
    loop_stall stall = loop__stall_of(inspector, as_chain);
    stall.name = buffer.text;
    stall.duration = duration;

    if (inspector->watchdog) loop__watchdog_update(loop, inspector, false);
    if (inspector->stalls.on_stall) {
        loop__steps_call_stall_handler(loop, inspector, &stall);
    } else {
        loop__stall_print(&stall, true);
    }
    inspector->last_reading = 0;
}

void loop__stalls_check(loop_t *loop, struct loop__inspector *inspector) {
    const struct loop__step *step = &inspector->step;
    const loop_ns threshold = inspector->stalls.threshold;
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

int loop_stall_start(loop_t *loop, const loop_stall_options *options) {
    loop_stall_options chosen = options ? *options : (loop_stall_options){0};
    if (chosen.threshold <= 0) chosen.threshold = LOOP__DEFAULT_STALL_THRESHOLD;
    struct loop__inspector *inspector = NULL;
    struct loop__watchdog *watchdog = NULL;
    int result = loop__inspector_open(loop, loop__reserved_is_zero(chosen.reserved), &inspector);
    if (result == 0 && chosen.watchdog > 0) result = loop__watchdog_new(loop, &chosen, &watchdog);
    if (result == 0) result = loop__overflow_start(loop, inspector);
    if (result < 0) {
        loop__watchdog_free(loop, watchdog, true);
        return result;
    }

    loop__watchdog_free(loop, inspector->watchdog, true);
    inspector->watchdog = watchdog;
    inspector->stalls = chosen;
    loop__inspector_update(loop, inspector);
    if (inspector->phase == LOOP__CALLING) {
        if (inspector->step_stack) loop__signal_stack_lend(inspector);
        if (watchdog) loop__watchdog_update(loop, inspector, true);
    }
    return 0;
}

int loop_stall_stop(loop_t *loop) {
    const int result = loop__check(loop);
    struct loop__inspector *inspector = result < 0 ? NULL : loop__inspector_of(loop);
    if (!inspector) return result;
    loop__watchdog_free(loop, inspector->watchdog, true);
    inspector->watchdog = NULL;
    inspector->stalls.threshold = 0;
    loop__overflow_stop(loop, inspector);
    loop__inspector_update(loop, inspector);
    return 0;
}
