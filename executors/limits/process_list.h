/* The processes of a sandbox or a container, as seen from outside it. */
#pragma once

#include "support/buffer.h"

#include <stdint.h>
#include <sys/stat.h>

struct process {
    /* As the place numbers them. */
    int pid, parent;
    /* Processor time, in ticks. */
    int64_t ticks;
    int64_t page_faults;
    /* Two processes that share their memory, as after vfork, are alike in these. */
    int64_t address_space, resident, stack;
    bool is_supervisor;
    /* Bytes that its threads wrote to disks, and that it and its ended children wrote anywhere. */
    int64_t own_written, all_written;
    /* For whoever holds the list. */
    int64_t weight;
};

struct process_list {
    /* The place's own /proc; lent. */
    int folder;
    struct process *items;
    size_t count;
};

#define NO_PROCESSES ((struct process_list){.folder = -1})

/* Opens the place's /proc; `supervisor` is that process's folder in ours. Whatever is listed there
 * may be killed, so this gives -1 unless it shows a pid namespace of the place's own. */
int processes_open(int supervisor);
/* `processes` is from that. The list is empty once the place has ended. */
struct process_list process_list_read(int processes);
/* Only process 1 and its descendants, which leaves out isolated forks: their parents are outside.
 */
struct process_list process_list_read_family(int processes);
void process_list_free(struct process_list *list);
/* Fills in what each has written. */
void process_list_count_writes(struct process_list *list);
/* NULL if it is not there. */
const struct process *process_list_find(const struct process_list *list, int pid);
/* A number that changes whenever any of them does some work. */
int64_t process_list_activity(const struct process_list *list);
/* The one with the greatest weight, but for the place's first. NULL if none has any. */
const struct process *process_list_heaviest(const struct process_list *list);
/* Waits a while for its end. */
void process_kill(const struct process_list *list, const struct process *process);

/* These open and read a file in the process's folder. */
int process_open(const struct process_list *list, const struct process *process, const char *name,
                 int flags);
bool process_read(const struct process_list *list, const struct process *process, const char *name,
                  struct buffer *text);
/* The number after `label` in such a file, or 0. */
int64_t process_field(const struct buffer *text, const char *label);

/* Calls `visit` for each file that has no name, and that the process holds open. */
void process_visit_deleted_files(const struct process_list *list, const struct process *process,
                                 void (*visit)(void *data, const struct stat *, bool is_in_memory),
                                 void *data);
/* Adds a file to a set of them. False if it was there already. */
bool file_set_add(struct buffer *set, dev_t device, ino_t inode);
bool file_set_has(const struct buffer *set, dev_t device, ino_t inode);

/* Calls `visit` for that process and then its descendants. `processes` is a /proc. */
void processes_visit_family(int processes, int pid, void (*visit)(void *data, int pid), void *data);
/* Calls `visit` for each process on the machine, with its pid and its folder in our /proc. */
void processes_visit_all(void (*visit)(void *data, pid_t pid, int folder), void *data);
