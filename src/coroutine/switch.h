/* The switch from one stack to another: in assembly where there is some, and by ucontext elsewhere.
 *
 * The signal mask belongs to the thread, not to a stack, and so stays as it is. The floating-point
 * modes belong to each context, and a new one starts with those of its creator. */
#ifndef LOOP_SWITCH_H
#define LOOP_SWITCH_H

#include <stddef.h>
#include <stdint.h>

/* It receives its context's argument, and must not return. */
typedef void loop__start_fn(void *arg);

#if defined(LOOP_UCONTEXT) || !defined(__LP64__) || defined(__arm64e__) || \
    !(defined(__ELF__) || defined(__MACH__)) || !(defined(__x86_64__) || defined(__aarch64__))
#define LOOP__SWITCH_BY_UCONTEXT

#ifdef __APPLE__
#include <sys/ucontext.h>
#else
#include <ucontext.h>
#endif

struct loop__context {
    ucontext_t registers;
#ifdef __APPLE__
    _STRUCT_MCONTEXT machine; /* getcontext writes this just past a ucontext_t */
#endif
    loop__start_fn *start;
    void *arg;
    int64_t value;
};

#else

struct loop__context {
    void *stack_pointer; /* the registers are saved there */
};

/* These go around a function in assembly, which other files of the library can call. */
#ifdef __MACH__
#define LOOP__ASM_BEGIN(name) \
    ".text\n.p2align 4\n.globl _" name "\n.private_extern _" name "\n_" name ":\n.cfi_startproc\n"
#define LOOP__ASM_END(name) ".cfi_endproc\n"
#else
#define LOOP__ASM_BEGIN(name)                                                              \
    ".pushsection .text\n.p2align 4\n.globl " name "\n.hidden " name "\n.type " name ", %" \
    "function\n" name ":\n.cfi_startproc\n"
#define LOOP__ASM_END(name) ".cfi_endproc\n.size " name ", . - " name "\n.popsection\n"
#endif

/* Where a new context begins. It is the outermost frame of a backtrace. */
void loop__context_start(void);

#endif

/* Makes a context that will call start(arg) on the stack from `bottom` up to `top`, both of which
 * are multiples of 16. */
void loop__context_init(struct loop__context *context, char *bottom, char *top,
                        loop__start_fn *start, void *arg);

/* Saves this context in `from`, and continues in `to`, whose own switch returns `value`. */
int64_t loop__switch(struct loop__context *from, struct loop__context *to, int64_t value);

#endif
