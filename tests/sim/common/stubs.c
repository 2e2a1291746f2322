/*
 * Exports a function for each name in a library's unsupported.txt, so that programs which import
 * the name can load. The build turns that list into the STUB lines of the file STUB_LIST.
 */
#include "stubs.h"

#define STUB(name)                                                                                 \
    int name(void);                                                                                \
    int name(void)                                                                                 \
    {                                                                                              \
        return sim_unsupported(#name);                                                             \
    }

#ifdef STUB_LIST
#include STUB_LIST
#endif
