/* Runs a scenario once for each fault, and checks each run. */
#include "sweeper.h"

#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>

struct verdict verdict;

static char description[160];
static int runs_with_faults;

/* ---- For scenarios ---- */

int64_t note_result(int64_t result, int line) {
    if (result >= 0 || verdict.error) return result;
    verdict.error = result;
    verdict.error_line = line;
    SET(hurried, true);
    loop_stop(loop_current());
    return result;
}

void note_truth(bool holds, int line) {
    if (!holds && !verdict.error && !verdict.wrong_line) verdict.wrong_line = line;
}

/* ---- One run ---- */

static void note_report(loop_t *loop, int64_t error, const char *source, void *arg) {
    ok(error);
}

/* The layers' own tests make the loop's allocator fail. But one allocation serves hundreds of ids,
 * so that seldom strikes the making of an object. Here that allocation is a call of its own. */
static struct call more_ids = {"the room for ids", .faults = {ENOMEM}};
static atomic_size_t id_page_size;
static bool learning_page_size;

void *sheltered_allocator(void *context, void *block, size_t size) {
    if (size > 0 && !is_library_thread && learning_page_size) {
        SET(id_page_size, size);
        return NULL;
    }
    if (size > 0 && size == GET(id_page_size) && strike(&more_ids)) return NULL;
    SHELTERED(block = counting_allocator(context, block, size));
    return block;
}

static void leave_room_for_ids(loop_t *loop, int room) {
    loop_id spare[MOST_ROOM];
    for (int i = 0; i < room; i++) spare[i] = assert_ok(loop_event_new(loop));
    learning_page_size = true;
    while (loop_event_new(loop) > 0) continue;
    learning_page_size = false;
    for (int i = 0; i < room; i++) assert_ok(loop_cancel(loop, spare[i]));
}

static void count_turn(loop_t *loop, void *arg) {
    verdict.turns += !GET(hurried);
}

static int64_t start_scenario(loop_t *loop, void *arg) {
    const struct scenario *scenario = arg;
    ok(loop_on_error(loop, note_report, NULL));
    ok(loop_before_wait(loop, count_turn, NULL));
    if (plan.call == &more_ids) leave_room_for_ids(loop, plan.room);
    return scenario->run(loop, NULL);
}

static void report_hang(int signo) {
    static const char words[] = " hangs\n";
    shelter++;
    (void)!write(STDERR_FILENO, description, strlen(description));
    (void)!write(STDERR_FILENO, words, sizeof words - 1);
    abort();
}

/* A bit for each open descriptor, and two for each signal: whether it is handled, and blocked. */
static uint64_t process_state(void) {
    static const int signals[] = {SIGUSR1, SIGWINCH, SIGPIPE, SIGCHLD, SIGTTOU};
    uint64_t bits = 0;
    for (int fd = 0; fd < DESCRIPTORS_USED; fd++) bits = bits << 1 | is_open(fd);
    sigset_t mask;
    assert_int_equal(pthread_sigmask(SIG_BLOCK, NULL, &mask), 0);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction action;
        assert_ok(sigaction(signals[i], NULL, &action));
        bits = bits << 1 | (action.sa_handler != SIG_DFL);
        bits = bits << 1 | (sigismember(&mask, signals[i]) == 1);
    }
    return bits;
}

/* A lost descriptor, thread or mapping may be reported as another shortage, and one end's failure
 * as the other's broken connection. */
static bool is_explained(int64_t error) {
    if (GET(strikes) == 0 || plan.fault > ERRNO_BITS) return false;
    if (!plan.call) return error != -EDEADLK && error != -EBADF && error != -EINVAL;
    return error == -plan.fault || error == -ENOMEM || error == -ECONNRESET || error == -EPIPE;
}

static void require(bool holds, const char *complaint) {
    if (!holds) fail_msg("%s %s", description, complaint);
}

static void judge(int64_t result, uint64_t state_before) {
    const int64_t error = result < 0 && result != -ECANCELED ? result : verdict.error;
    if (error && !is_explained(error)) {
        fail_msg("%s returns \"%s\" (line %d)", description, loop_strerror(error),
                 verdict.error_line);
    }
    if (verdict.wrong_line) fail_msg("%s is wrong at line %d", description, verdict.wrong_line);
    require(verdict.turns < MOST_TURNS, "spins");
    require(live_blocks() == 0 && count_heap_blocks() == 0, "leaks memory");
    require(GET(mappings) == 0, "leaks a mapping");
    require(GET(unjoined_threads) == 0, "leaks a thread");
    require(GET(bad_closes) == 0, "closes a descriptor twice");
    require(process_state() == state_before, "leaves a descriptor, signal handler or mask");
    require(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD, "leaves a child");
}

static int remove_content(const char *path, const struct stat *status, int type,
                          struct FTW *place) {
    return place->level > 0 ? remove(path) : 0;
}

/* Returns whether any call failed. */
static bool run_once(const struct scenario *scenario, struct plan next) {
    (void)snprintf(description, sizeof description, "with %s from call %d to %d (%s, room %d), it",
                   next.call ? next.call->name : "everything", next.first, next.last,
                   next.fault == SHORT ? "short" : strerror(next.fault & ERRNO_BITS), next.room);
    if (scenario->prepare) {
        assert_ok(nftw(".", remove_content, 8, FTW_DEPTH | FTW_PHYS));
        scenario->prepare();
    }
    const uint64_t state_before = process_state();
    const loop_options options = test_options((loop_options){.allocator = sheltered_allocator});
    plan = next;
    verdict = (struct verdict){0};
    for (int i = 0; i < GET(call_count); i++) SET(GET(calls[i])->count, 0);
    SET(total_count, 0);
    SET(strikes, 0);
    SET(id_page_size, 0);
    SET(hurried, false);
    SET(seconds_skipped, 0);

    alarm(PATIENCE_SECONDS);
    SET(armed, true);
    const int64_t result = loop_main(&options, start_scenario, (void *)scenario);
    while (atomic_load(&running_threads) > 0) sched_yield(); /* abandoned look-ups, and reapers */
    SET(armed, false);
    alarm(0);

    judge(result, state_before);
    close_test_descriptors();
    runs_with_faults += GET(strikes) > 0;
    return GET(strikes) > 0;
}

/* ---- Every run ---- */

/* Threads and timers vary the number of calls, so it goes on past `count` while faults strike. */
static void sweep_call(const struct scenario *scenario, struct call *call, int fault, int count) {
    static int turn;
    const bool samples = scaled(SAMPLE) < SAMPLE;
    bool struck = false;
    for (int nth = 1; nth <= count || (struck && nth <= 2 * count); nth++) {
        struck = false;
        if (samples && turn++ % SAMPLE != 0) continue;
        const int last = fault & PASSING ? nth + BURST : INT_MAX;
        if (call) run_once(scenario, (struct plan){call, fault, nth, nth, 0});
        struck = run_once(scenario, (struct plan){call, fault, nth, last, 0});
    }
}

static void sweep_ids(const struct scenario *scenario) {
    bool struck = true;
    for (int room = 0; struck && room <= MOST_ROOM; room += scaled(SAMPLE) < SAMPLE ? 5 : 1) {
        run_once(scenario, (struct plan){&more_ids, ENOMEM, 1, 1, room});
        struck = run_once(scenario, (struct plan){&more_ids, ENOMEM, 1, INT_MAX, room});
    }
}

void sweep(void **state) {
    const struct scenario *scenario = *state;
    old_kernel = scenario->old_kernel;
    run_once(scenario, (struct plan){0});
    const int kinds = GET(call_count);
    int counts[COUNT_OF(calls)];
    for (int i = 0; i < kinds; i++) counts[i] = GET(GET(calls[i])->count);
    const int total = (int)assert_at_least(GET(total_count), 1);

    sweep_ids(scenario);
    sweep_call(scenario, NULL, 0, total);
    for (int i = 0; i < kinds; i++) {
        struct call *call = GET(calls[i]);
        for (const int *fault = call->faults; *fault; fault++) {
            sweep_call(scenario, call, *fault, counts[i]);
        }
    }
}

int begin_sweeps(void **state) {
    sweeping_process = getpid();
    const char *quickest = access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp";
    (void)snprintf(scratch, sizeof scratch, "%s/loop-test-XXXXXX", quickest);
    return mkdtemp(scratch) && signal(SIGALRM, report_hang) != SIG_ERR ? chdir(scratch) : -1;
}

int end_sweeps(void **state) {
    print_message("%d runs met faults, in %d kinds of call\n", runs_with_faults, GET(call_count));
    return chdir("/") < 0 ? -1 : nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
