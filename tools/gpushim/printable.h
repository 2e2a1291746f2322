#ifndef GPUSHIM_PRINTABLE_H
#define GPUSHIM_PRINTABLE_H

/*
 * Makes text from outside safe for a terminal and valid for JSON, in place: control characters and
 * bytes that are not UTF-8 become '?'. Returns `text`.
 */
char *make_printable(char *text);

#endif
