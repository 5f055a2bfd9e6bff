/* The stack switch for x86-64.
 *
 * It leaves by a jump, since the processor would predict a return to the stack that it has just
 * left. `notrack` lets that jump pass indirect branch tracking. It does not switch shadow stacks,
 * so the build keeps this file from being marked as fit for them. */
#include "coroutine/switch.h"

#if defined(__x86_64__) && !defined(LOOP__SWITCH_BY_UCONTEXT)

/* What a switch leaves on its stack. */
struct frame {
    uint32_t mxcsr; /* the ABI says that a call keeps the control bits of these two */
    uint16_t x87_control;
    uintptr_t r15, r14, r13, r12, rbx, rbp, resume_at;
};

#define PUSH(name) "pushq %" name "\n.cfi_adjust_cfa_offset 8\n.cfi_rel_offset %" name ", 0\n"
#define POP(name) "popq %" name "\n.cfi_adjust_cfa_offset -8\n.cfi_restore %" name "\n"

/* clang-format off */
__asm__(LOOP__ASM_BEGIN("loop__switch")
        "endbr64\n"
        PUSH("rbp") PUSH("rbx") PUSH("r12") PUSH("r13") PUSH("r14") PUSH("r15")
        "pushq %rax\n.cfi_adjust_cfa_offset 8\n"
        "stmxcsr (%rsp)\n"
        "fnstcw 4(%rsp)\n"
        "movl (%rsp), %eax\n"
        "movzwl 4(%rsp), %ecx\n"
        "movq %rsp, (%rdi)\n"
        "movq (%rsi), %rsp\n"
        /* Loading them is slow, and they seldom differ. MXCSR's low six bits are status flags. */
        "xorl (%rsp), %eax\n"
        "andl $-64, %eax\n"
        "xorw 4(%rsp), %cx\n"
        "orl %ecx, %eax\n"
        "jz 1f\n"
        "ldmxcsr (%rsp)\n"
        "fldcw 4(%rsp)\n"
        "1: popq %rax\n.cfi_adjust_cfa_offset -8\n"
        POP("r15") POP("r14") POP("r13") POP("r12") POP("rbx") POP("rbp")
        "movq %rdx, %rax\n"
        "popq %rcx\n"
        ".cfi_adjust_cfa_offset -8\n"
        ".cfi_register %rip, %rcx\n"
        "notrack jmpq *%rcx\n"
        LOOP__ASM_END("loop__switch"));

/* An unwinder looks at the byte before a return address, so a context begins after the nop. */
__asm__(LOOP__ASM_BEGIN("loop__context_start")
        ".cfi_undefined %rip\n"
        "nop\n"
        "movq %r12, %rdi\n"
        "callq *%rbx\n"
        "ud2\n"
        LOOP__ASM_END("loop__context_start"));
/* clang-format on */

void loop__context_init(struct loop__context *context, char *bottom, char *top,
                        loop__start_fn *start, void *arg) {
    (void)bottom;
    struct frame *frame = (struct frame *)(void *)top - 1;
    *frame = (struct frame){
        .r12 = (uintptr_t)arg,
        .rbx = (uintptr_t)start,
        .resume_at = (uintptr_t)loop__context_start + 1,
    };
    __asm__ volatile("stmxcsr %0\nfnstcw %1" : "=m"(frame->mxcsr), "=m"(frame->x87_control));
    context->stack_pointer = frame;
}

#endif
