/* Handling a signal: src/core/signal_handler.c and signal.c.
 *
 * Two loops each start watching, sleep with no timer, and are freed at any time, while two handlers
 * run on any threads. No loop may sleep on with a signal that was counted after it began to watch,
 * and no handler may touch a loop that is freed.
 *
 * Fails with: BREAK_TEST_WAKEUP_THEN_SLEEP BREAK_WAKEUP_BEFORE_COUNTING
 * Fails with: BREAK_NO_SECOND_LOOK_AT_COUNT
 * Fails with: BREAK_FREE_UNDER_HANDLER
 */
#include "common.pml"

#define LOOPS 2
#define NONE 255

Loop loops[LOOPS];
byte count, handlers_running;

/* The list of subscribers, which is changed in one step under a mutex that no handler takes. */
byte subscribers = NONE;
byte next[LOOPS];
bool watching[LOOPS];

active [2] proctype handler() {
    byte seen, each;
    bool failed;
    handlers_running++;
#ifndef BREAK_WAKEUP_BEFORE_COUNTING
    count++;
#endif
    each = subscribers;
    do
    :: each == NONE -> break
    :: each != NONE ->
       if
       :: watching[each] -> send_wakeup(loops[each], false, failed)
       :: else
       fi;
       atomic { assert(!loops[each].freed); each = next[each] }
    od;
#ifdef BREAK_WAKEUP_BEFORE_COUNTING
    count++;
#endif
    handlers_running--
}

proctype owner(byte me) {
    byte seen, collected;
    bool failed, woken;

    /* loop_signal */
    atomic { next[me] = subscribers; subscribers = me };
    collected = count;
    watching[me] = true;
#ifndef BREAK_NO_SECOND_LOOK_AT_COUNT
    if
    :: count != collected -> send_wakeup(loops[me], false, failed)
    :: else
    fi;
#endif

    do
    :: fall_asleep(loops[me], woken);
       if
       :: woken
       :: loops[me].wake_pending -> loops[me].wake_pending = false
       :: timeout -> assert(collected == count); break /* nothing else can ever happen */
       fi;
       wake_up(loops[me], woken);
       if
       :: atomic { woken -> collected = count; woken = false }
       :: else
       fi
    :: break
    od;

    /* loop_free */
    atomic { watching[me] = false; collected = 0 };
    atomic {
        if
        :: subscribers == me -> subscribers = next[me]
        :: else -> next[subscribers] = next[me]
        fi
    };
#ifndef BREAK_FREE_UNDER_HANDLER
    handlers_running == 0;
#endif
    loops[me].freed = true
}

init { atomic { run owner(0); run owner(1) } }
