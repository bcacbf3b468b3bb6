/* What a save and a resume have in common. Each is a table of stages. In a stage, a thread works on
 * the file (saving/), and may pass a stream between it and the kernel, unread. */
#pragma once

#include "executors/core/executor.h"
#include "executors/saving/report.h"
#include "support/task.h"

struct stage {
    /* NULL for one that is never left out. */
    bool (*is_wanted)(const cellkeep_executor *executor);
    bool needs_kernel_ready;
    /* All three may be NULL. If `begin` calls the kernel, `step` waits for it to connect. `end` has
     * the last word on how the stage went. */
    enum readiness (*begin)(cellkeep_executor *executor);
    saved_file_step *step;
    enum readiness (*end)(cellkeep_executor *executor, enum readiness readiness);
    bool is_last;
};

struct saving {
    const char *noun;
    const struct stage *stage;
    bool with_work_dir;
    struct saved_file file;
    struct kernel_answers answers;

    /* Of the present stage: its step on the thread, and how that has ended. */
    bool has_begun;
    struct task task;
    cellkeep_status status;
    cellkeep_error *error;

    /* Likewise, its call of the kernel. */
    bool calls_kernel, has_socket, is_late;
    int64_t deadline;
    enum readiness kernel;
    json_t *answer;
};

/* `noun` is for messages. */
struct saving *saving_new(const char *noun, const struct stage *stages, const char *path,
                          cellkeep_error **error);
void saving_free(void *state);
DEFINE_CLEANUP(saving)

/* Call in each round, until it has ended. */
enum readiness saving_advance(cellkeep_executor *executor, bool now);
/* The same, as an operation's `advance`. */
void saving_advance_to_end(cellkeep_executor *executor, bool now);

/* For a stage's `begin`. The first calls a function of kernel/injected/_cellkeep_saving, and the
 * second sends a request about images. */
enum readiness saving_call_kernel(cellkeep_executor *executor, const char *module,
                                  const char *function);
enum readiness saving_ask_for_image(cellkeep_executor *executor, const char *type);

/* For the `end` of a stage that passes the image. Without that, the rest goes on. */
enum readiness saving_end_image(cellkeep_executor *executor, enum readiness readiness);
/* Takes over the report, which becomes the DONE's text. */
enum readiness saving_report(cellkeep_executor *executor, json_t *report);
