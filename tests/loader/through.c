/* A frame on the stack, in a library that a test names after some framework's. */
int through(int (*function)(char **), char **arguments);

int through(int (*function)(char **), char **arguments)
{
    volatile int status = function(arguments); /* no tail call */
    return status;
}
