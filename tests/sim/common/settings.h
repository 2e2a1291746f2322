/* The GPUSIM_* switches, which docs/internals/simulator.md describes. */
#ifndef GPUSIM_SETTINGS_H
#define GPUSIM_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define MAX_CARDS 16
#define MAX_DOMAINS 4

/* The values are CUDA's and NVML's own. */
enum compute_mode {
    MODE_DEFAULT = 0,
    MODE_PROHIBITED = 2,
    MODE_EXCLUSIVE = 3,
};

/* What a copy or fill does where mappings of a card's memory and of the host's meet. */
enum seams {
    SEAMS_WORK,
    SEAMS_ARE_REFUSED,
    SEAMS_TRUNCATE,
};

struct settings {
    int cards;
    size_t memory[MAX_CARDS];
    enum compute_mode mode[MAX_CARDS];
    size_t context_memory;
    size_t kernel_memory;
    size_t module_memory;
    size_t graph_memory;
    size_t handle_memory;
    size_t host_memory;
    size_t nvml_reserved;
    size_t page_cache;
    int driver_version;
    int locality_domains; /* 0 on a driver that knows of none */
    int capability_major;
    int capability_minor;
    int busy_status;
    int prohibited_status;
    int kernel_status;
    int fabric_status;
    int unknown_symbol_status;
    bool is_integrated;
    bool computes;
    bool private_addresses;
    bool free_synchronizes;
    bool host_functions_are_late;
    bool managed_is_resident;
    bool pools_yield;
    bool nvml_reversed;
    bool nvml_knows_fabric;
    bool handles_are_vague;
    bool solver_uses_blas;
    bool refuses_host_numa;
    bool refuses_plain_host;
    bool runtime_holds_lock;
    enum seams seams;
};

/* Reads the environment at the first call, and aborts on a value that it cannot understand. */
const struct settings *sim_settings(void);

#endif
