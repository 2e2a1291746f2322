/* gpushim's optional API. A program needs none of it to run under libgpushim.so. */
#ifndef GPUSHIM_H
#define GPUSHIM_H

#define GPUSHIM_VERSION "0.1.0"

#endif
