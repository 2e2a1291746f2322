#include "facts.h"

#define CASE(name) {#name, ask_##name},

int main(int argc, char **argv)
{
    (void)argc;
    static const struct client_case cases[] = {QUESTIONS(CASE)};
    return client_main(argv, cases, COUNT(cases));
}
