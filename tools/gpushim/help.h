#ifndef GPUSHIM_HELP_H
#define GPUSHIM_HELP_H

#include <stdio.h>

/* What `gpushim --help` prints before the commands, and after them. */
void help_introduction(FILE *out);
void help_settings(FILE *out);

/* What `gpushim COMMAND --help` prints after the usage, if anything. */
void help_details(const char *command, FILE *out);

#endif
