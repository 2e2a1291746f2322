#include "holder.h"

#include "client.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t holder;
static int line;

void holder_start(size_t bytes)
{
    int ends[2];
    char byte = 0;
    EXPECT_EQUAL(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    holder = fork();
    line = ends[holder == 0];
    close(ends[holder != 0]);
    if (holder == 0) {
        client_start(0);
        client_allocate(bytes);
        _exit(write(line, &byte, 1) != 1 || read(line, &byte, 1) != 0);
    }
    EXPECT_EQUAL(read(line, &byte, 1), 1);
}

void holder_end(void)
{
    if (!holder)
        return;
    close(line);
    EXPECT_EQUAL(waitpid(holder, NULL, 0), holder);
    holder = 0;
}
