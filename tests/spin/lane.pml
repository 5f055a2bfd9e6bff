/* A lane of the pool: src/pool/lane.c.
 *
 * The loop adds jobs, recalls them, changes the limit and collects results in any order, and then
 * is freed. Any job may block until nothing else can happen. At that point no job may be waiting
 * while the lane has room. Nobody may wait for ever or touch what is freed, and the lane is freed
 * in the end. Completions reach the loop by its mailbox, which mailbox.pml covers.
 *
 * Fails with: BREAK_READ_FLAG_BEFORE_ADDING BREAK_READ_INBOX_BEFORE_FLAG BREAK_WAKE_NO_SUCCESSOR
 * Fails with: BREAK_STAY_PAUSED BREAK_STAY_ANNOUNCED BREAK_ORPHAN_HOLDS_NO_REFERENCE
 */
#include "common.pml"

#define WORKERS 2
#define JOBS 2
#define NONE 255

mtype = { INBOX, LINE, RUNNING, ABANDONED, RETURNED, OVER };
mtype stage[JOBS];
#define any_job(where) (stage[0] == where || stage[1] == where)

/* struct loop__lane */
bool mutex, needs_spinner, notified, paused, closed, completions, lane_freed;
byte limit = 1, running, spinning, abandoned, references = 1, idle = NONE;

/* struct worker */
typedef Worker {
    byte next_idle;
    bool is_idle, has_job, orphaned;
    bool in_cond_wait, ended
}
Worker workers[WORKERS];

bool blocked[WORKERS]; /* in its job */

#define has_room (running < limit && !paused)
#define can_start (has_room && (any_job(LINE) || any_job(INBOX)))

inline lock_lane() { atomic { lock(mutex); assert(!lane_freed) } }
inline signal(worker) { atomic { assert(!lane_freed); workers[worker].in_cond_wait = false } }

inline unlock_and_leave() {
    atomic { references--; lane_freed = references == 0; unlock(mutex) }
}

inline empty_inbox() {
    for (i : 0 .. JOBS - 1) { stage[i] = (stage[i] == INBOX -> LINE : stage[i]) };
    i = 0
}

/* If `needed`, which includes that there is an idle thread and that a job can start. */
inline rouse() {
    atomic {
        if
        :: needed ->
           chosen = idle;
           idle = workers[chosen].next_idle;
           workers[chosen].is_idle = false;
           spinning++;
           needs_spinner = false;
           needed = false
        :: else -> chosen = NONE
        fi
    }
}

inline appoint_spinning_worker() {
#ifdef BREAK_READ_INBOX_BEFORE_FLAG
    needed = can_start;
    needs_spinner = spinning == 0 && idle != NONE && has_room;
    needed = needed && needs_spinner;
#else
    needs_spinner = spinning == 0 && idle != NONE && has_room;
    needed = needs_spinner && can_start;
#endif
    rouse()
}

inline unlock_and_signal() {
    unlock(mutex);
    atomic {
        if
        :: chosen != NONE -> signal(chosen)
        :: else
        fi;
        chosen = 0
    }
}

inline unlock_with_spinning_worker() { appoint_spinning_worker(); unlock_and_signal() }

/* ---- A lane's thread ---- */

inline run_next() {
    d_step {
        if
        :: !any_job(LINE) -> empty_inbox()
        :: else
        fi;
        job = (stage[0] == LINE -> 0 : 1);
        assert(stage[job] == LINE);
        stage[job] = RUNNING;
        workers[me].has_job = true;
        running++;
        spinning--
    };
#ifdef BREAK_WAKE_NO_SUCCESSOR
    unlock(mutex);
#else
    unlock_with_spinning_worker();
#endif
    if
    :: blocked[me] = true; !blocked[me]
    :: true
    fi;

    atomic {
        lock_lane();
        workers[me].has_job = false;
        running--;
        spinning++;
        if
        :: stage[job] == ABANDONED -> stage[job] = OVER; abandoned--
        :: else -> stage[job] = RETURNED; must_announce = !notified; notified = true
        fi;
        job = 0
    };
    if
    :: must_announce ->
       atomic { must_announce = false; unlock(mutex) };
       atomic { assert(!completions); completions = true };
       lock_lane()
    :: else
    fi
}

inline rest() {
    if
    :: spinning == 1 -> /* it spins */
       unlock_with_spinning_worker();
       lock_lane();
       if
       :: can_start || closed -> goto serve
       :: else
       fi
    :: true
    fi;
    atomic {
        spinning--;
        workers[me].is_idle = true; workers[me].next_idle = idle; idle = me
    };
    appoint_spinning_worker();
    atomic { assert(chosen == NONE || chosen == me); chosen = 0 }; /* nobody is signalled */
    do
    :: atomic { workers[me].is_idle && !closed -> workers[me].in_cond_wait = true; unlock(mutex) };
       atomic { !workers[me].in_cond_wait -> lock_lane() }
    :: else -> break
    od
}

proctype thread(byte me) {
    byte job, chosen, i;
    bool needed, must_announce;
    atomic { lock_lane(); spinning++ };
serve:
    do
    :: closed -> break
    :: !closed && can_start -> run_next()
    :: else -> rest()
    od;
    if
    :: workers[me].orphaned -> unlock_and_leave()
    :: else -> unlock(mutex)
    fi;
    workers[me].ended = true
}

/* ---- The loop ---- */

byte worker_count, added, out;
bool closing;

inline add_workers(most, jobs) {
    do
    :: atomic {
           worker_count < most && worker_count < jobs + abandoned ->
           run thread(worker_count);
           worker_count++
       }
    :: else -> break
    od
}

inline add() {
    add_workers(limit, out + 1);
#ifdef BREAK_READ_FLAG_BEFORE_ADDING
    needed = needs_spinner;
    atomic { stage[added] = INBOX; added++; out++ };
#else
    atomic { stage[added] = INBOX; added++; out++ };
    needed = needs_spinner;
#endif
    if
    :: needed -> lock_lane(); unlock_with_spinning_worker()
    :: else
    fi
}

/* Whether the job must run, or may be abandoned, is left open. */
inline recall(job) {
    atomic {
        lock_lane();
        paused = closing;
        if
        :: stage[job] == INBOX || stage[job] == LINE -> empty_inbox(); stage[job] = OVER; out--
        :: stage[job] == RUNNING -> stage[job] = ABANDONED; abandoned++; out--
        :: true
        fi;
        unlock(mutex)
    }
}

inline collect() {
    atomic {
        lock_lane();
        completions = false;
        for (i : 0 .. JOBS - 1) {
            if
            :: stage[i] == RETURNED -> stage[i] = OVER; out--
            :: else
            fi
        };
        i = 0;
#ifndef BREAK_STAY_ANNOUNCED
        notified = false;
#endif
        unlock(mutex)
    }
}

/* The loop sleeps until there are completions. */
inline await_news() {
    if
    :: out > 1 -> /* loop__lane_flush may wake one more */
       atomic { lock_lane(); needed = idle != NONE && can_start };
       rouse();
       unlock_and_signal()
    :: true
    fi;
    if
    :: completions -> collect()
    :: timeout ->
       assert(!can_start && (blocked[0] || blocked[1]));
       if
       :: blocked[0] -> blocked[0] = false
       :: blocked[1] -> blocked[1] = false
       fi
    fi
}

inline lane_free() {
    atomic {
        lock_lane();
        assert(!completions);
        closed = true;
        for (i : 0 .. WORKERS - 1) {
            workers[i].orphaned = workers[i].has_job;
#ifndef BREAK_ORPHAN_HOLDS_NO_REFERENCE
            references = references + workers[i].orphaned;
#endif
            signal(i)
        };
        unlock(mutex)
    };
    for (i : 0 .. worker_count - 1) { workers[i].orphaned || workers[i].ended };
    lock_lane();
    unlock_and_leave()
}

#define is_out(job) (job < added && stage[job] != OVER && stage[job] != ABANDONED)

init {
    byte chosen, i, changes, each;
    bool needed;
    do
    :: added < JOBS -> add()
    :: is_out(0) -> recall(0)
    :: is_out(1) -> recall(1)
    :: out > 0 -> await_news()
    :: changes < 2 -> /* loop__lane_set_limit, to 2 and back to 1 */
       changes++;
       if
       :: limit == 1 -> add_workers(2, out)
       :: else
       fi;
       atomic { lock_lane(); limit = 3 - limit };
       unlock_with_spinning_worker()
    :: break
    od;

    /* loop_free */
    atomic { closing = true; changes = 0 };
    for (each : 0 .. JOBS - 1) {
        if
        :: is_out(each) -> recall(each)
        :: else
        fi
    };
#ifndef BREAK_STAY_PAUSED
    if
    :: paused && out > 0 -> atomic { lock_lane(); paused = false }; unlock_with_spinning_worker()
    :: else
    fi;
#endif
    do
    :: out > 0 -> await_news()
    :: else -> break
    od;
    lane_free();

    do
    :: blocked[0] -> blocked[0] = false
    :: blocked[1] -> blocked[1] = false
    :: _nr_pr == 1 -> break
    od;
    assert(lane_freed)
}
