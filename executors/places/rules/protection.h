/* A closed place's rules for the user's files, and its connection to the protector that keeps them
 * true (supervisor/rules/protector.h). Forks share their source's. */
#pragma once

#include "executors/places/place.h"
#include "supervisor/rules/file_rules.h"

struct protection {
    struct file_rules rules;
    /* Set by the kind of place, if it was made with the mounts that the rules call for. */
    bool is_covered;

    bool is_inherited;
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
cellkeep_status protection_prepare(struct place *place, cellkeep_error **error);
bool protection_inherit(struct place *place, const struct place *source);
/* Call in each round of the greeting. True once code may run. On a failure, gives the place up. */
bool protection_open(struct place *place);
bool protection_is_preparing(const struct place *place);
/* Gives the place up if the rules no longer hold there. */
void protection_advance(struct place *place);
/* Adds sentences to a block's note, each after a space. */
void protection_tell(struct place *place, struct buffer *note);
/* Call before the place opens again. */
void protection_let_go(struct place *place);
/* True once the protector has dealt with all that the place's code did. */
bool protection_has_closed(struct place *place);
void protection_free(struct protection *protection);

/* The rules that this process must obey when it puts or gets files, or NULL. */
const struct file_rules *protection_rules_for_files(const struct place *place);
/* The errno with which such rules refuse a path below the work directory, or 0. */
int protection_refusal(const struct file_rules *rules, const char *work_dir, const char *path,
                       enum access wanted);
