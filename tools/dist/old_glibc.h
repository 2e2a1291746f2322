/* What glibc 2.17 has no name for. The portable build includes this first. */
#define F_OFD_GETLK 36
#define F_OFD_SETLK 37
#define F_OFD_SETLKW 38

#ifndef __ASSEMBLER__
static inline void *reallocarray(void *block, __SIZE_TYPE__ count, __SIZE_TYPE__ size)
{
    return __builtin_mul_overflow(count, size, &size) ? 0 : __builtin_realloc(block, size);
}
#endif

/* For the simulated driver, on which that build is tested. */
#define MFD_CLOEXEC 1
#ifdef __aarch64__
#define memfd_create(name, flags) ((int)syscall(279, name, flags))
#else
#define memfd_create(name, flags) ((int)syscall(319, name, flags))
#endif
