#include "version.h"

const int fft_release_version = 12400;
