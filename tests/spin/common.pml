/* What the models share: a mutex, and src/core/doorbell.h over a kernel that can wake a loop. */

inline lock(mutex) { atomic { !mutex -> mutex = true } }
inline unlock(mutex) { mutex = false }

#define ASLEEP 1
#define RUNG 2

typedef Loop {
    byte doorbell;
    bool wake_pending; /* in the kernel */
    bool freed
}

/* loop__ring. The write that wakes the loop can fail if `may_fail` is true. */
inline ring(loop, may_fail, failed) {
    atomic { assert(!loop.freed); seen = loop.doorbell; loop.doorbell = RUNG };
    if
    :: atomic { seen & ASLEEP -> assert(!loop.freed); loop.wake_pending = true; seen = 0 }
    :: atomic { (seen & ASLEEP) && may_fail -> failed = true; seen = 0 };
       restore_sleep(loop)
    :: atomic { !(seen & ASLEEP) -> seen = 0 }
    fi
}

inline restore_sleep(loop) {
#ifdef BREAK_FORGET_SLEEPER_AFTER_FAILED_WAKE
    skip
#else
    loop.doorbell = loop.doorbell | ASLEEP
#endif
}

/* loop__fall_asleep */
inline fall_asleep(loop, rung) {
#ifdef BREAK_TEST_BELL_THEN_SLEEP
    rung = (loop.doorbell & RUNG) != 0;
    loop.doorbell = loop.doorbell | ASLEEP
#else
    atomic { rung = (loop.doorbell & RUNG) != 0; loop.doorbell = loop.doorbell | ASLEEP }
#endif
}

/* loop__wake_up */
inline wake_up(loop, rung) {
    if
    :: atomic { loop.doorbell == 0 -> rung = false }
    :: loop.doorbell != 0 ->
#ifdef BREAK_TEST_BELL_THEN_CLEAR
       rung = (loop.doorbell & RUNG) != 0;
       loop.doorbell = 0
#else
       atomic { rung = (loop.doorbell & RUNG) != 0; loop.doorbell = 0 }
#endif
    fi
}
