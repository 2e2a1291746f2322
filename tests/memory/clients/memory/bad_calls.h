#ifndef MEMORY_BAD_CALLS_H
#define MEMORY_BAD_CALLS_H

/* Prints the status of each wrong call. Most also ask for more than a test's limit. */
void make_bad_calls(char **words);

#endif
