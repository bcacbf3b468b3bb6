/* What the library and the maker of an isolated fork's namespaces say to each other.
 *
 * The maker runs on the host, enclosed by the fork's supervisor there. It leaves one process
 * behind: the fork's own supervisor, which is process 1 of its namespaces. */
#pragma once

#include <stdint.h>

/* Its descriptors, after the two of that supervisor's stream and a standard error. */
enum {
    /* A file of texts, each with its NUL. */
    ISOLATION_PLAN_FD = 3,
    /* A packet socket. A byte comes when the plan is written, and one report goes back. */
    ISOLATION_REPORT_FD,
};

/* The first byte of each text of the plan. */
enum plan_entry {
    /* The pid of the supervisor in the source's namespaces. There is none on the bare host. */
    PLAN_SOURCE = 's',
    /* The fork's private folder, which has "work" and "run". */
    PLAN_OWN_FOLDER = 'o',
    /* The folder of frozen files; or else a work directory to use as it is, with nothing copied. */
    PLAN_STORE = 'f',
    PLAN_READY_FILES = 'd',
    /* The two folders, as code names them. */
    PLAN_WORK_FOLDER = 'w',
    PLAN_RUN_FOLDER = 'r',
    /* It gets a private copy of each mount that the source can write to. */
    PLAN_COPY_WRITABLE = 'a',
    /* A folder that is copied, one that begins empty, and one below those that can still be read.
     */
    PLAN_COPY = 'c',
    PLAN_EMPTY = 'e',
    PLAN_KEEP = 'k',
    /* NAME=VALUE, for the supervisor's environment. */
    PLAN_VARIABLE = 'v',
    /* It keeps the host's network and devices, and can change the host's other files. */
    PLAN_KEEPS_HOST = 'h',
};

/* In the private folder of the first session of a family of forks. */
#define FROZEN_FOLDER "frozen"
/* In the fork's run folder: the seccomp program that each process takes on as it enters. */
#define FILTER_FILE "filter"
/* The pid of the fork's kernel. Process 2 only forks it, and leaves it to process 1. */
#define ENTERED_KERNEL_PID "3"

enum isolation_step {
    ISOLATION_DONE,
    ISOLATION_FILES,
    ISOLATION_NAMESPACES,
    ISOLATION_MOUNTS,
    ISOLATION_PROCESSES,
};

/* On success the fork's supervisor sends it, with the work directory's descriptor if that is not
 * "work" in the private folder. */
struct isolation_report {
    /* The one that failed. */
    int32_t step;
    int32_t error_number;
    char path[1024];
};
