/*
 * dlopen searches the run path of its caller, whom it knows by the return address. So this only
 * tells gs_dlopen_route of the name, and then jumps to the real function with the stack as it was.
 */
    .text
    .globl dlopen
    .type dlopen, %function
    .p2align 4
dlopen:
    .cfi_startproc
#if defined(__x86_64__)
    endbr64
    sub $24, %rsp
    .cfi_adjust_cfa_offset 24
    mov %rdi, (%rsp)
    mov %rsi, 8(%rsp)
    call gs_dlopen_route
    mov (%rsp), %rdi
    mov 8(%rsp), %rsi
    add $24, %rsp
    .cfi_adjust_cfa_offset -24
    jmp *%rax
#elif defined(__aarch64__)
    hint 34 /* bti c */
    stp x29, x30, [sp, -32]!
    .cfi_adjust_cfa_offset 32
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    stp x0, x1, [sp, 16]
    bl gs_dlopen_route
    mov x16, x0
    ldp x0, x1, [sp, 16]
    ldp x29, x30, [sp], 32
    .cfi_adjust_cfa_offset -32
    .cfi_restore x29
    .cfi_restore x30
    br x16
#endif
    .cfi_endproc
    .size dlopen, . - dlopen

    .section .note.GNU-stack, "", %progbits
