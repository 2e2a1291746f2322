/* A frame on the stack, in a library that a test names after some framework's. */
#include <stddef.h>

int through(int (*function)(char **), char **arguments);

int through(int (*function)(char **), char **arguments)
{
    volatile int status = function(arguments); /* no tail call */
    return status;
}

/* The same for a call of the driver's, whose caller is then this library itself. */
int call_through(int (*function)(void *, size_t), void *first, size_t second);
int call_through(int (*function)(void *, size_t), void *first, size_t second)
{
    volatile int status = function(first, second);
    return status;
}
