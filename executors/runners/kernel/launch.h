/* Starting a kernel's process: which ones to try, and how each is run. */
#pragma once

#include "executors/runners/runner.h"

enum launch_kind {
    LAUNCH_BUNDLED,
    LAUNCH_STOCK,
    LAUNCH_SPEC,
};

struct launch {
    json_t *pythons;
    /* NULL for Python's own kernels. */
    json_t *spec;
    enum launch_kind kind;
    size_t python;
    /* R has failed in the work directory, and is to enter it only once it has started. */
    bool enters_late;
    /* The kernel has failed on Unix sockets. */
    bool needs_ports;
};

/* Decides what to try first. A kernelspec that is not ours has to be found there, and given here.
 */
cellkeep_status launch_plan(struct launch *launch, const cellkeep_options *options, json_t *spec,
                            cellkeep_error **error);
/* As `foresee_python` in runner.h. */
void launch_foresee_python(struct runner *runner);
/* Makes a new connection, and puts the files that the kernel needs into the place. */
cellkeep_status launch_put_files(const struct launch *launch, struct place *place,
                                 cellkeep_error **error);
/* Once they are there. */
cellkeep_status launch_spawn(const struct launch *launch, struct runner *runner,
                             cellkeep_error **error);
/* After the job has ended unready: moves on to what is next to try, or explains the failure. */
cellkeep_status launch_retry(struct launch *launch, const struct runner *runner,
                             cellkeep_error **error);
/* How long a kernel may leave its Unix sockets unopened; 0 if ports are not to be tried. */
int64_t launch_patience(const struct launch *launch, const struct runner *runner);
/* Moves on to ports. */
void launch_use_ports(struct launch *launch);
void launch_free(struct launch *launch);

/* The interpreter being tried, and a kernelspec's first word; NULL if there is none. */
const char *launch_python(const struct launch *launch);
const char *launch_spec_program(const struct launch *launch);
bool launch_is_r(const struct launch *launch);
/* Whether it starts in the run folder, where no file of the user's can shadow one of its own. */
bool launch_enters_work_dir_later(const struct launch *launch);
/* Whether the options name a kernelspec other than Python's own. */
bool launch_needs_spec(const cellkeep_options *options);
