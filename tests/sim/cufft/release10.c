#include "version.h"

const int fft_release_version = 10900;
