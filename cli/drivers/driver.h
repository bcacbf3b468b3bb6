/* What a verb runs blocks in: an executor of its own, or a named session. A signal cancels the
 * call under way. */
#pragma once

#include "cli/arguments.h"
#include "cli/terminal/prompt.h"
#include "cli/terminal/view.h"

#include <jansson.h>
#include <stdint.h>

struct driver;

struct driver_kind {
    bool (*can_run)(struct driver *driver, const char *language);
    cellkeep_result *(*execute)(struct driver *driver, const cellkeep_block *block,
                                cellkeep_error **error);
    json_t *(*query)(struct driver *driver, cellkeep_query query, const char *text, size_t cursor,
                     cellkeep_error **error);
    void (*cancel)(struct driver *driver);
    /* NULL is end of file. */
    void (*answer)(struct driver *driver, const char *line);
    void (*close)(struct driver *driver);
    /* `path` is absolute. A local driver must have been keeping a record. */
    json_t *(*export)(struct driver *driver, const char *path, bool clean, bool verify,
                      cellkeep_error **error);
};

/* Something to do at a time, even in the middle of a block. It rings once. */
struct alarm {
    int64_t at;
    void (*ring)(void *data);
    void *data;
};

struct driver {
    const struct driver_kind *kind;
    struct view *view;
    /* As cellkeep_executor_describe gives it. */
    char *description;
    struct alarm alarm;
    struct prompt prompt;
    bool cancelled;
    /* Set before the first block, by a verb that may export. */
    bool keeps_record;
    /* The work directory is temporary, and the user has not been told. */
    bool owes_warning;
    /* Until then, the files that blocks have written and not deleted, as keys. */
    json_t *written;
    /* The name of the session that it has joined, or NULL. */
    const char *session;
};

enum joining {
    /* Once the session is free. */
    JOIN_IN_TURN,
    /* And it then serves no other caller until the driver is freed. */
    JOIN_AND_HOLD,
    JOIN_AT_ONCE,
};

/* Joins the session that --session names, or else starts an executor. */
struct driver *driver_open(const struct arguments *arguments, struct view *view,
                           enum joining joining, cellkeep_error **error);
void driver_free(struct driver *driver);
DEFINE_CLEANUP(driver)
void driver_note_files(struct driver *driver, const cellkeep_result *result);
/* Says, once, that the files noted in a temporary work directory will go, if any are left. */
void driver_warn_of_files(struct driver *driver);

/* The rest is for the two kinds. */

struct driver *driver_start(const cellkeep_options *options, struct view *view,
                            cellkeep_error **error);
struct driver *driver_join(const char *name, const cellkeep_options *options, struct view *view,
                           enum joining joining, cellkeep_error **error);
/* Waits until `fd` may be readable, and meanwhile sees to signals, the prompt and the alarm. */
void driver_wait(struct driver *driver, int fd);
/* Takes what the getters of cellkeep_event give, DONE included. */
void driver_see(struct driver *driver, cellkeep_event_type type, const char *text, size_t size,
                const char *json);
