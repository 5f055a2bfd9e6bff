/* What the models share: a mutex, and src/core/wakeup.h over a kernel that can wake a loop. */

inline lock(mutex) { atomic { !mutex -> mutex = true } }
inline unlock(mutex) { mutex = false }

#define ASLEEP 1
#define WOKEN 2

typedef Loop {
    byte wakeup;
    bool wake_pending; /* in the kernel */
    bool freed
}

/* Wakes a loop. The write that wakes the loop can fail if `may_fail` is true. */
inline send_wakeup(loop, may_fail, failed) {
    atomic { assert(!loop.freed); seen = loop.wakeup; loop.wakeup = WOKEN };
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
    loop.wakeup = loop.wakeup | ASLEEP
#endif
}

/* loop__prepare_to_sleep, which returns the opposite of `woken`. */
inline fall_asleep(loop, woken) {
#ifdef BREAK_TEST_WAKEUP_THEN_SLEEP
    woken = (loop.wakeup & WOKEN) != 0;
    loop.wakeup = loop.wakeup | ASLEEP
#else
    atomic { woken = (loop.wakeup & WOKEN) != 0; loop.wakeup = loop.wakeup | ASLEEP }
#endif
}

/* loop__take_wakeup */
inline wake_up(loop, woken) {
    if
    :: atomic { loop.wakeup == 0 -> woken = false }
    :: loop.wakeup != 0 ->
#ifdef BREAK_TEST_WAKEUP_THEN_CLEAR
       woken = (loop.wakeup & WOKEN) != 0;
       loop.wakeup = 0
#else
       atomic { woken = (loop.wakeup & WOKEN) != 0; loop.wakeup = 0 }
#endif
    fi
}
