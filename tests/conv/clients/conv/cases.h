/* Each takes its options from the command line. */
#ifndef CONV_CASES_H
#define CONV_CASES_H

void run_legacy(void);
void run_backend(void);
void run_random_legacy(void);
void run_random_backend(void);
void run_planner(void);
void run_rounds(void);
void run_threads(void);
void run_repeats(void);
void run_lifetimes(void);
void run_misuse(void);
void run_promise(void);
void run_read_back(void);
void run_shapes(void);
void run_pressure(void);
void run_batches(void);
void run_unasked(void);
void run_mismatch(void);
void run_usable(void);
void run_plan_faults(void);
void run_list_faults(void);
void run_error_text(void);

#endif
