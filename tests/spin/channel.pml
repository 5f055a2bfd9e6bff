/* The channel between threads: src/thread/channel*.c.
 *
 * Two senders and two receivers share a ring of one item. Each may be a blocked thread that times
 * out or a loop's port whose future is interrupted, but the last receiver never gives up. The last
 * sender to finish closes the channel. Nobody may wait for ever, a notification must find its waiter
 * still there, and every item that was sent must be received once.
 *
 * Fails with: BREAK_SLEEP_WITHOUT_LOCK BREAK_KEEP_NOTIFICATION BREAK_LEAVE_BEFORE_NOTIFICATION
 * Fails with: BREAK_READ_CLOSED_AFTER_LIMIT BREAK_CLOSE_NOTIFIES_ONE
 */
#include "common.pml"

#define SEND 0
#define RECEIVE 1
#define CAPACITY 1
#define PARTIES 4
#define NOBODY 255

#define OWN (me / 2)
#define OTHER (1 - me / 2)
#define LIMIT(end) (published[1 - (end)] + ((end) == SEND -> CAPACITY : 0))
#define IS_READY(end) (closed || LIMIT(end) != published[end])

bool mutex[2], closed;
byte published[2], ring, sent, received, senders_left = 2;

/* sleepers[end] are the waiters that want to use that end. The other end's lock guards them. */
chan sleepers[2] = [2] of { byte };
bool is_waiting[PARTIES], notified[PARTIES];

inline unlock_and_notify(end, ready) {
    atomic {
        if
        :: ready && len(sleepers[end]) > 0 -> sleepers[end] ? chosen
        :: else
        fi;
        unlock(mutex[1 - end])
    };
    atomic {
        found = chosen != NOBODY;
        if
        :: found -> assert(is_waiting[chosen]); notified[chosen] = true; chosen = NOBODY
        :: else
        fi
    }
}

inline notify(end) {
    lock(mutex[1 - end]);
    unlock_and_notify(end, IS_READY(end))
}

mtype = { MOVED, AGAIN, ENDED, GAVE_UP };

inline move() {
    lock(mutex[OWN]);
#ifdef BREAK_READ_CLOSED_AFTER_LIMIT
    found = LIMIT(OWN) != published[OWN];
    was_closed = closed;
#else
    was_closed = closed;
    found = LIMIT(OWN) != published[OWN];
#endif
    if
    :: found ->
       if
       :: atomic { OWN == SEND -> assert(ring == 0); ring = me + 1; sent = sent + ring }
       :: atomic { OWN == RECEIVE -> assert(ring != 0); received = received + ring; ring = 0 }
       fi;
       atomic { published[OWN]++; result = MOVED; was_closed = false };
       unlock_and_notify(OTHER, true)
    :: atomic { !found -> result = (was_closed -> ENDED : AGAIN); was_closed = false;
                unlock(mutex[OWN]) }
    fi
}

inline fall_asleep_at_other_end() {
#ifdef BREAK_SLEEP_WITHOUT_LOCK
    found = IS_READY(OWN);
    lock(mutex[OTHER]);
#else
    lock(mutex[OTHER]);
    found = IS_READY(OWN);
#endif
    atomic {
        if
        :: !found -> sleepers[OWN] ! me; is_waiting[me] = true
        :: else
        fi;
        unlock(mutex[OTHER])
    }
}

inline take_notification() {
    atomic { notified[me] -> notified[me] = false; is_waiting[me] = false }
}

inline give_up() {
    atomic {
        !mutex[OTHER] ->
        if
        :: sleepers[OWN] ?? [eval(me)] -> sleepers[OWN] ?? eval(me); is_waiting[me] = false
        :: else
        fi
    };
#ifdef BREAK_LEAVE_BEFORE_NOTIFICATION
    is_waiting[me] = false;
#endif
    if
    :: is_waiting[me] ->
       take_notification();
       if
       :: move() /* a thread tries once more */
#ifdef BREAK_KEEP_NOTIFICATION
       :: true
#else
       :: notify(OWN) /* a port passes the notification on */
#endif
       fi
    :: else
    fi;
    result = (result == AGAIN -> GAVE_UP : result)
}

inline transfer() {
    do
    :: move();
       if
       :: result == AGAIN -> fall_asleep_at_other_end()
       :: else
       fi;
       if
       :: is_waiting[me] ->
          if
          :: take_notification()
          :: me != PARTIES - 1 -> give_up()
          fi
       :: else
       fi;
       if
       :: result != AGAIN -> break
       :: else
       fi
    od
}

inline close_channel() {
    atomic { !mutex[SEND] -> closed = true };
    do
    :: notify(RECEIVE);
#ifdef BREAK_CLOSE_NOTIFIES_ONE
       break
#else
       if
       :: !found -> break
       :: else
       fi
#endif
    od
}

/* Senders are 0 and 1, and receivers 2 and 3. */
proctype party(byte me) {
    byte chosen = NOBODY;
    bool found, was_closed;
    mtype result;
    do
    :: transfer();
       if
       :: OWN == SEND || result != MOVED -> break
       :: else
       fi
    od;
    if
    :: OWN == SEND ->
       /* A sender may wait for an answer, so a close cannot hide a lost notification. */
       if
       :: true -> ring == 0
       :: true
       fi;
       atomic { senders_left--; found = senders_left == 0 };
       if
       :: found -> close_channel()
       :: else
       fi
    :: else -> assert(result == GAVE_UP || published[RECEIVE] == published[SEND])
    fi
}

init {
    atomic { run party(0); run party(1); run party(2); run party(3) };
    _nr_pr == 1;
    assert(sent == received && ring == 0)
}
