/* The stack switch for aarch64.
 *
 * It leaves by a return, which branch target identification lets land anywhere. */
#include "coroutine/switch.h"

#if defined(__aarch64__) && !defined(LOOP__SWITCH_BY_UCONTEXT)

/* What a switch leaves on its stack. */
struct frame {
    uintptr_t x19, x20, x21_to_x28[8], frame_pointer, resume_at;
    uint64_t d8_to_d15[8];
    uint64_t fpcr, padding; /* the floating-point control register, with the rounding mode */
};

_Static_assert(sizeof(struct frame) == 176, "the assembly knows this size");

#define SAVE(first, second, at)                                                     \
    "stp " first ", " second ", [sp, #" at "]\n.cfi_offset " first ", " at "-176\n" \
    ".cfi_offset " second ", " at "-168\n"
#define LOAD(first, second, at)                                          \
    "ldp " first ", " second ", [sp, #" at "]\n.cfi_restore " first "\n" \
    ".cfi_restore " second "\n"

/* clang-format off */
#define EACH_PAIR(DO) \
    DO("x19", "x20", "0")  DO("x21", "x22", "16")  DO("x23", "x24", "32")  DO("x25", "x26", "48") \
    DO("x27", "x28", "64") DO("x29", "x30", "80")  DO("d8", "d9", "96")    DO("d10", "d11", "112") \
    DO("d12", "d13", "128") DO("d14", "d15", "144")

__asm__(LOOP__ASM_BEGIN("loop__switch")
        "hint #34\n" /* bti c, in a form that every assembler knows */
        "sub sp, sp, #176\n"
        ".cfi_def_cfa_offset 176\n"
        EACH_PAIR(SAVE)
        "mrs x10, fpcr\n"
        "str x10, [sp, #160]\n"
        "mov x9, sp\n"
        "str x9, [x0]\n"
        "ldr x9, [x1]\n"
        "mov sp, x9\n"
        "ldr x11, [sp, #160]\n"
        "cmp x10, x11\n" /* writing it is slow, and it seldom differs */
        "b.eq 1f\n"
        "msr fpcr, x11\n"
        "1:\n"
        EACH_PAIR(LOAD)
        "add sp, sp, #176\n"
        ".cfi_def_cfa_offset 0\n"
        "mov x0, x2\n"
        "ret\n"
        LOOP__ASM_END("loop__switch"));

/* An unwinder looks just before a return address, so a context begins after the nop. */
__asm__(LOOP__ASM_BEGIN("loop__context_start")
        ".cfi_undefined x30\n"
        "nop\n"
        "mov x0, x20\n"
        "blr x19\n"
        "brk #1\n"
        LOOP__ASM_END("loop__context_start"));
/* clang-format on */

void loop__context_init(struct loop__context *context, char *bottom, char *top,
                        loop__start_fn *start, void *arg) {
    (void)bottom;
    struct frame *frame = (struct frame *)(void *)top - 1;
    *frame = (struct frame){
        .x19 = (uintptr_t)start,
        .x20 = (uintptr_t)arg,
        .resume_at = (uintptr_t)loop__context_start + 4,
    };
    __asm__ volatile("mrs %0, fpcr" : "=r"(frame->fpcr));
    context->stack_pointer = frame;
}

#endif
