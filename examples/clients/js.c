/* A tiny JavaScript runtime on QuickJS: `js FILE`.
 *
 * It has console.log, setTimeout, setInterval, requestAnimationFrame, the calls that cancel them,
 * queueMicrotask and promises. As in Node, an exception or a rejection that nothing handles ends
 * the program. */
#include <loop/file.h>

#include <errno.h>
#include <quickjs.h>
#include <stdio.h>
#include <stdlib.h>

struct engine {
    loop_t *loop;
    JSContext *js;
    JSValue rejected; /* a Set of the rejected promises that have no handler yet */
    bool failed;
};

/* A function and its arguments, which a timer or a frame request owns. */
struct call {
    struct engine *engine;
    int count;
    JSValue values[];
};

enum schedule { TIMEOUT, INTERVAL, FRAME };

/* ---- From the loop into JavaScript ---- */

static bool print(JSContext *js, FILE *file, JSValueConst value) {
    size_t size = 0;
    const char *text = JS_ToCStringLen(js, &size, value);
    if (!text) return false;
    fwrite(text, 1, size, file);
    JS_FreeCString(js, text);
    return true;
}

static void fail(struct engine *engine, JSValue error) {
    fputs("js: uncaught ", stderr);
    print(engine->js, stderr, error);
    fputc('\n', stderr);
    if (JS_IsError(engine->js, error)) {
        JSValue stack = JS_GetPropertyStr(engine->js, error, "stack");
        print(engine->js, stderr, stack);
        JS_FreeValue(engine->js, stack);
    }
    JS_FreeValue(engine->js, error);
    engine->failed = true;
    loop_stop(engine->loop);
}

static JSValue throw_result(JSContext *js, int64_t error) {
    return JS_ThrowInternalError(js, "%s", loop_strerror(error));
}

static void call_set(struct engine *engine, const char *method, JSValueConst argument) {
    JSAtom name = JS_NewAtom(engine->js, method);
    JSValue result = JS_Invoke(engine->js, engine->rejected, name, 1, &argument);
    if (JS_IsException(result)) fail(engine, JS_GetException(engine->js));
    JS_FreeValue(engine->js, result);
    JS_FreeAtom(engine->js, name);
}

static void track_rejection(JSContext *js, JSValueConst promise, JSValueConst reason,
                            JS_BOOL handled, void *engine) {
    (void)js, (void)reason;
    call_set(engine, handled ? "delete" : "add", promise);
}

static JSValue report_rejection(JSContext *js, JSValueConst self, int argc, JSValueConst *argv) {
    (void)self, (void)argc;
    struct engine *engine = JS_GetContextOpaque(js);
    if (!engine->failed) fail(engine, JS_PromiseResult(js, argv[0]));
    return JS_UNDEFINED;
}

static void run_job(loop_t *loop, void *arg);

/* Follows each entry into JavaScript, and takes its result. QuickJS keeps its own queue of jobs, so
 * one microtask stands for the first of them. */
static void leave(struct engine *engine, JSValue result) {
    JSContext *js = engine->js;
    JS_FreeValue(js, result);
    if (JS_IsException(result)) {
        fail(engine, JS_GetException(js));
    } else if (JS_IsJobPending(JS_GetRuntime(js))) {
        int queued = loop_microtask(engine->loop, run_job, engine);
        if (queued < 0) fail(engine, JS_NewString(js, loop_strerror(queued)));
    } else {
        JSValue report = JS_NewCFunction(js, report_rejection, "report", 1);
        call_set(engine, "forEach", report);
        JS_FreeValue(js, report);
    }
}

static void run_job(loop_t *loop, void *arg) {
    (void)loop;
    struct engine *engine = arg;
    JSContext *js = NULL;
    int status = JS_ExecutePendingJob(JS_GetRuntime(engine->js), &js);
    leave(engine, status < 0 ? JS_EXCEPTION : JS_UNDEFINED);
}

static JSValue apply(JSContext *js, int count, JSValueConst *values) {
    return JS_Call(js, values[0], JS_UNDEFINED, count - 1, values + 1);
}

static void run_timer(loop_t *loop, void *arg) {
    (void)loop;
    struct call *call = arg;
    leave(call->engine, apply(call->engine->js, call->count, call->values));
}

static void run_frame(loop_t *loop, void *arg) {
    struct call *call = arg;
    JSContext *js = call->engine->js;
    JSValue values[] = {call->values[0], JS_NewFloat64(js, (double)loop_now(loop) / LOOP_MS)};
    leave(call->engine, apply(js, 2, values));
}

static void release(void *arg) {
    struct call *call = arg;
    for (int i = 0; i < call->count; i++) JS_FreeValue(call->engine->js, call->values[i]);
    free(call);
}

/* ---- From JavaScript into the loop. QuickJS pads argv to each function's declared length. ---- */

static JSValue schedule(JSContext *js, JSValueConst self, int argc, JSValueConst *argv, int kind) {
    (void)self;
    struct engine *engine = JS_GetContextOpaque(js);
    double ms = 0;
    if (!JS_IsFunction(js, argv[0])) return JS_ThrowTypeError(js, "the callback is not a function");
    if (kind != FRAME && JS_ToFloat64(js, &ms, argv[1]) < 0) return JS_EXCEPTION;
    loop_ns delay = (ms >= 1 && ms <= INT32_MAX ? (loop_ns)ms : 1) * LOOP_MS; /* as in Node */

    int count = argc > 2 ? argc - 1 : 1;
    struct call *call = malloc(sizeof *call + (size_t)count * sizeof *call->values);
    if (!call) return JS_ThrowOutOfMemory(js);
    call->engine = engine;
    call->count = count;
    for (int i = 0; i < count; i++) call->values[i] = JS_DupValue(js, argv[i ? i + 1 : 0]);

    loop_id id = kind == TIMEOUT    ? loop_after(engine->loop, delay, run_timer, call)
                 : kind == INTERVAL ? loop_every(engine->loop, delay, run_timer, call)
                                    : loop_frame(engine->loop, run_frame, call);
    int64_t result = id < 0 ? id : loop_on_end(engine->loop, id, release);
    if (result >= 0) return JS_NewBigInt64(js, id); /* a Number would round it */
    loop_cancel(engine->loop, id);
    release(call);
    return throw_result(js, result);
}

/* A stale id is harmless to the loop, so there is no table of live ones. */
static JSValue cancel(JSContext *js, JSValueConst self, int argc, JSValueConst *argv) {
    (void)self, (void)argc;
    const struct engine *engine = JS_GetContextOpaque(js);
    loop_id id = 0;
    if (JS_IsBigInt(js, argv[0]) && JS_ToBigInt64(js, &id, argv[0]) == 0)
        loop_cancel(engine->loop, id);
    return JS_UNDEFINED;
}

static JSValue queue_microtask(JSContext *js, JSValueConst self, int argc, JSValueConst *argv) {
    (void)self, (void)argc;
    if (!JS_IsFunction(js, argv[0])) return JS_ThrowTypeError(js, "the callback is not a function");
    return JS_EnqueueJob(js, apply, 1, argv) < 0 ? JS_EXCEPTION : JS_UNDEFINED;
}

static JSValue log_line(JSContext *js, JSValueConst self, int argc, JSValueConst *argv) {
    (void)self;
    for (int i = 0; i < argc; i++) {
        if (i > 0) putchar(' ');
        if (!print(js, stdout, argv[i])) return JS_EXCEPTION;
    }
    return putchar('\n') == EOF || fflush(stdout) ? throw_result(js, -errno) : JS_UNDEFINED;
}

static void define_globals(JSContext *js) {
    static const JSCFunctionListEntry console[] = {JS_CFUNC_DEF("log", 0, log_line)};
    static const JSCFunctionListEntry globals[] = {
        JS_OBJECT_DEF("console", console, 1, JS_PROP_WRITABLE | JS_PROP_CONFIGURABLE),
        JS_CFUNC_MAGIC_DEF("setTimeout", 2, schedule, TIMEOUT),
        JS_CFUNC_MAGIC_DEF("setInterval", 2, schedule, INTERVAL),
        JS_CFUNC_MAGIC_DEF("requestAnimationFrame", 1, schedule, FRAME),
        JS_CFUNC_DEF("clearTimeout", 1, cancel),
        JS_CFUNC_DEF("clearInterval", 1, cancel),
        JS_CFUNC_DEF("cancelAnimationFrame", 1, cancel),
        JS_CFUNC_DEF("queueMicrotask", 1, queue_microtask),
    };
    JSValue global = JS_GetGlobalObject(js);
    JS_SetPropertyFunctionList(js, global, globals, sizeof globals / sizeof *globals);
    JS_FreeValue(js, global);
}

/* ---- The program ---- */

struct script {
    struct engine *engine;
    const char *path;
    char *source;
};

static void evaluate(loop_t *loop, int64_t size, void *arg) {
    (void)loop;
    const struct script *script = arg;
    struct engine *engine = script->engine;
    if (size < 0) {
        fprintf(stderr, "js: %s: %s\n", script->path, loop_strerror(size));
        engine->failed = true;
        return;
    }
    leave(engine,
          JS_Eval(engine->js, script->source, (size_t)size, script->path, JS_EVAL_TYPE_GLOBAL));
    free(script->source);
}

static int run(struct engine *engine, struct script *script) {
    static const char new_set[] = "new Set";
    JSContext *js = engine->js;
    JS_SetContextOpaque(js, engine);
    define_globals(js);
    engine->rejected = JS_Eval(js, new_set, sizeof new_set - 1, "js", JS_EVAL_TYPE_GLOBAL);
    JS_SetHostPromiseRejectionTracker(JS_GetRuntime(js), track_rejection, engine);

    loop_future read = loop_path_read(engine->loop, script->path, &script->source, 1 << 30);
    int result = loop_then(engine->loop, read, evaluate, script);
    return result < 0 ? result : loop_run(engine->loop);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: js FILE\n", stderr);
        return 2;
    }
    JSRuntime *runtime = JS_NewRuntime();
    struct engine engine = {.js = runtime ? JS_NewContext(runtime) : NULL,
                            .rejected = JS_UNDEFINED};
    struct script script = {.engine = &engine, .path = argv[1]};
    engine.loop = loop_new(NULL);
    int result = !engine.loop ? -errno : !engine.js ? -ENOMEM : run(&engine, &script);
    if (result < 0) fprintf(stderr, "js: %s\n", loop_strerror(result));

    loop_free(engine.loop); /* first, since its timers hold JavaScript values */
    if (engine.js) JS_FreeValue(engine.js, engine.rejected);
    if (engine.js) JS_FreeContext(engine.js);
    if (runtime) JS_FreeRuntime(runtime);
    return result < 0 || engine.failed;
}
