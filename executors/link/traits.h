/* What a place is like, for code that must not ask which kind it is. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct place_traits {
    /* What is started there, as in "The ... ended as soon as it had started". */
    const char *started_thing;
    /* The short cut: both folders are the caller's own, and files and sockets bypass the stream. */
    bool shares_folders;
    /* Though not shared, the work directory is a mount of the user's choosing, and is not copied.
     */
    bool has_work_dir_mounted;
    /* The caller's interpreters and kernelspecs are there, at the same paths. */
    bool has_our_programs;
    /* So are all of the caller's folders, and unless it is offline its ports. */
    bool is_bare_host;
    /* Parts of the work directory are hidden or read-only there, and must be so for whoever puts
     * and gets files too. */
    bool guards_work_dir;
    /* Any process that is killed for memory there is the session's. */
    bool has_own_memory;
    /* Zero for none. */
    long long memory_limit;
    bool is_offline;
    /* For a user of --allow-host, if that does not keep code from other hosts; else NULL. */
    const char *network_warning;
    /* Code runs as someone else, and must open its sockets to the caller. */
    bool has_other_user;
    /* To be added to each wait for the far end's answer; zero on this machine. */
    int64_t network_margin;
    /* What has ended when its jobs are lost, as in "The ... ended". */
    const char *lifeline;
};

enum place_folder {
    WORK_FOLDER,
    /* Private to the session, for sockets and helper files. */
    RUN_FOLDER,
};
