#include "base/call.h"

__thread struct gs_call *gs_current_call;
