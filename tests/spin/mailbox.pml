/* Posting, sleeping, waking and freeing: src/core/mailbox.c, wait.h, wait.c, host.c and loop_free.
 *
 * Two threads with keep_alive senders post, may wait for their posts to run, and free the senders.
 * The loop runs by itself or under a host, with no timer, and may be stopped and freed after any
 * post. One wake-up may fail, and one wait may end for another reason.
 * Nobody may wait for ever or touch what is freed, and each accepted post runs or is dropped.
 *
 * Fails with: BREAK_TEST_WAKEUP_THEN_SLEEP BREAK_TEST_WAKEUP_THEN_CLEAR
 * Fails with: BREAK_FORGET_SLEEPER_AFTER_FAILED_WAKE BREAK_STAY_WOKEN BREAK_READ_MAIL_BEFORE_KEEPERS
 * Fails with: BREAK_LAST_KEEPER_LEAVES_QUIETLY BREAK_WAKEUP_AFTER_UNLOCK BREAK_HOST_IGNORES_WAKEUP
 */
#include "common.pml"

#define SENDERS 2
#define POSTS 2

Loop the_loop;
bool wake_has_failed, was_disturbed;

/* struct loop__mailbox */
bool mutex, attached = true, closed, mailbox_woken, has_mail, mailbox_freed;
byte live_senders = SENDERS, references = SENDERS + 1;
byte mail[SENDERS];

byte unfinished[SENDERS]; /* accepted, and neither run nor dropped */

inline lock_mailbox() { atomic { lock(mutex); assert(!mailbox_freed) } }

inline unlock_and_leave() {
    atomic { references--; was_last = references == 0; unlock(mutex) };
    if
    :: was_last -> mailbox_freed = true
    :: else
    fi
}

inline ring_once(may_fail) {
    if
    :: mailbox_woken
    :: else -> send_wakeup(the_loop, may_fail, failed); mailbox_woken = !failed
    fi
}

inline post() {
    lock_mailbox();
    if
    :: closed || !attached
    :: else ->
       ring_once(!wake_has_failed);
       if
       :: atomic { failed -> failed = false; wake_has_failed = true }
       :: atomic { !failed -> mail[me]++; unfinished[me]++; has_mail = true }
       fi
    fi;
    unlock(mutex)
}

inline sender_free() {
    lock_mailbox();
    live_senders--;
#if defined(BREAK_WAKEUP_AFTER_UNLOCK)
    if
    :: live_senders == 0 && attached -> unlock(mutex); ring_once(false); lock_mailbox()
    :: else
    fi;
#elif !defined(BREAK_LAST_KEEPER_LEAVES_QUIETLY)
    if
    :: live_senders == 0 && attached -> ring_once(false)
    :: else
    fi;
#endif
    unlock_and_leave()
}

proctype sender(byte me) {
    byte seen, posts;
    bool failed, was_last;
    do
    :: posts < POSTS ->
       posts++;
       post();
       if
       :: true -> unfinished[me] == 0
       :: true
       fi
    :: break
    od;
    sender_free()
}

/* loop__mail_collect, and the tasks that it queues. */
inline collect() {
    lock_mailbox();
    d_step {
        for (i : 0 .. SENDERS - 1) { tasks[i] = tasks[i] + mail[i]; mail[i] = 0 };
        has_mail = false;
#ifndef BREAK_STAY_WOKEN
        mailbox_woken = false
#endif
    };
    unlock(mutex)
}

inline finish_tasks() {
    d_step {
        for (i : 0 .. SENDERS - 1) {
            ran = ran || tasks[i] > 0;
            unfinished[i] = unfinished[i] - tasks[i];
            tasks[i] = 0
        };
        skip
    }
}

/* loop__mail_expected */
inline look_for_work() {
#ifdef BREAK_READ_MAIL_BEFORE_KEEPERS
    work = has_mail;
    work = work || (live_senders > 0 && !closing)
#else
    work = live_senders > 0 && !closing;
    work = work || has_mail
#endif
}

/* Nothing may depend on the disturbance, so the choice is made before any waiting. */
inline sleep() {
    if
    :: true -> woken || the_loop.wake_pending
    :: !was_disturbed -> was_disturbed = true
    fi
}

/* loop__wait_once, and then the tasks. */
inline take_turn(may_sleep) {
    if
    :: may_sleep -> fall_asleep(the_loop, woken); sleep()
    :: else
    fi;
    if
    :: woken && !hosted /* with no descriptors the kernel is not asked */
    :: true -> the_loop.wake_pending = false
    fi;
    wake_up(the_loop, woken);
    if
    :: woken -> woken = false; collect(); finish_tasks()
    :: else
    fi
}

/* loop__host_prepare */
inline rest_for_host() {
    fall_asleep(the_loop, woken);
#ifndef BREAK_HOST_IGNORES_WAKEUP
    if
    :: woken -> the_loop.wake_pending = true
    :: else
    fi;
#endif
    woken = false
}

proctype owner(bool hosted) {
    byte tasks[SENDERS], i;
    bool work = true, woken, ran, closing, was_last;
    do
    :: work && !hosted -> take_turn(true); look_for_work()
    :: work && hosted ->
       rest_for_host();
       look_for_work();
       if
       :: work -> sleep(); take_turn(false)
       :: else
       fi
    :: ran -> break /* loop_stop */
    :: !work -> assert(unfinished[0] + unfinished[1] == 0); break
    od;

    /* loop_free */
    lock_mailbox(); closed = true; unlock(mutex);
    atomic { closing = true; hosted = false };
    do
    :: look_for_work();
       if
       :: work -> take_turn(true)
       :: else -> break
       fi
    od;
    lock_mailbox(); attached = false; unlock(mutex);
    collect();
    assert(tasks[0] + tasks[1] == 0); /* nothing would drop them */
    lock_mailbox();
    unlock_and_leave();
    the_loop.freed = true
}

init {
    atomic {
        run sender(0);
        run sender(1);
        if
        :: run owner(false)
        :: run owner(true)
        fi
    };
    _nr_pr == 1;
    assert(mailbox_freed && unfinished[0] + unfinished[1] == 0)
}
