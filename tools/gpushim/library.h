/* The libgpushim.so that belongs with this command. */
#ifndef GPUSHIM_LIBRARY_H
#define GPUSHIM_LIBRARY_H

#define LIBRARY_NAME "libgpushim.so"

/* Its absolute path, in new memory. NULL after an error has been printed. */
char *find_library(void);

#endif
