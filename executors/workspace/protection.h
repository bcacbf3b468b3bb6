/* A closed place's rules for the user's files, and its connection to the protector that keeps them
 * true (stream/protector_messages.h). Forks share their source's. */
#pragma once

#include "executors/workspace/workspace.h"
#include "filetree/rules/file_rules.h"

struct protection {
    struct file_rules rules;
    /* Set by the kind of place, if it was made with the mounts that the rules call for. */
    bool is_covered;

    bool is_inherited;
    /* Code has yet to run, and waits for the first answer. */
    bool is_opening;
    enum {
        PROTECTION_DOWN,
        PROTECTION_UP,
        PROTECTION_CLOSING
    } phase;
    int fd;
    /* The protector, if it is this place's child. */
    pid_t pid;
    unsigned unanswered;
    /* For the next block's note. */
    struct buffer note;
};

/* Makes the rules, once the work directory is known. */
cellkeep_status protection_prepare(struct workspace *workspace, cellkeep_error **error);
bool protection_inherit(struct workspace *workspace, const struct workspace *source);
/* Call in each round of the greeting. True once code may run. On a failure, gives the place up. */
bool protection_open(struct workspace *workspace);
bool protection_is_preparing(const struct workspace *workspace);
/* Gives the place up if the rules no longer hold there. */
void protection_advance(struct workspace *workspace);
/* Adds sentences to a block's note, each after a space. */
void protection_tell(struct workspace *workspace, struct buffer *note);
/* Call before the place opens again. */
void protection_let_go(struct workspace *workspace);
/* True once the protector has dealt with all that the place's code did. */
bool protection_has_closed(struct workspace *workspace, int64_t deadline);
void protection_free(struct protection *protection);

/* The rules that this process must obey when it puts or gets files, or NULL. */
const struct file_rules *protection_rules_for_files(const struct workspace *workspace);
/* The errno with which such rules refuse a path below the work directory, or 0. */
int protection_refusal(const struct file_rules *rules, const char *work_dir, const char *path,
                       enum access wanted);
