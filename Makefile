BUILD ?= build
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Werror
BASE_CFLAGS := -std=gnu11 -D_GNU_SOURCE $(WARNINGS) -MMD -MP

.PHONY: all
all:

-include tests/sim/sim.mk
