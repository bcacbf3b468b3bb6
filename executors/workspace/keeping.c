#include "executors/workspace/fetch_displaced.h"
#include "executors/workspace/keeper_report.h"
#include "executors/workspace/mirror.h"
#include "executors/workspace/private.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

/* A keeper that is at work says so each second. */
#define LONGEST_SILENCE (30 * SECOND)
#define MAX_MAPPED_SIZE (32 * KIB)
/* A small budget is no reason to remove what was displaced in other work directories. */
#define LEAST_FOR_ALL_KEPT ((uint64_t)2 * GIB)
#define FAR_UNDO_DIR "%s/undo"

bool workspace_undoes_files(const struct workspace *workspace)
{
    return cellkeep_options_flag(workspace->link->options, CELLKEEP_OPTION_UNDO_FILES);
}

bool workspace_is_keeping_files(const struct workspace *workspace)
{
    const struct keeping *keeping = &workspace->keeping;
    return keeping->unanswered.size || keeping->rewind_step != REWIND_OVER || keeping->is_trimming;
}

cellkeep_status keeping_check(struct workspace *workspace, cellkeep_error **error)
{
    struct keeping *keeping = &workspace->keeping;
    const char *work_dir = workspace->link->outer[WORK_FOLDER];
    const char *given = cellkeep_options_text(workspace->link->options, CELLKEEP_OPTION_UNDO_DIR);
    if (!workspace_undoes_files(workspace))
        return CELLKEEP_OK;
    AUTO_FREE char *path = given
                               ? path_absolute(given)
                               : path_under_home("XDG_STATE_HOME", ".local/state", "cellkeep/undo");
    if (!path || !folder_make(path, 0700) || access(path, W_OK) < 0 ||
        !(keeping->undo_dir = realpath(path, NULL)))
        return fail_errno(error, CELLKEEP_INVALID, "cannot use %s as --undo-dir",
                          path ? path : "the home folder");
    AUTO_FREE char *inside = text_format("%s/", keeping->undo_dir);
    AUTO_FREE char *outside = text_format("%s/", work_dir[1] ? work_dir : "");
    if (!inside || !outside)
        return fail_memory(error);
    if (text_starts(inside, outside))
        return fail(error, CELLKEEP_INVALID,
                    "an undo keeps files in %s, which is inside the work directory; choose an "
                    "--undo-dir outside it, or a smaller --work-dir",
                    keeping->undo_dir);
    keeping->unanswered = BUFFER(KIB);
    keeping->removals = BUFFER(16 * KIB);
    return CELLKEEP_OK;
}

static void send_request(struct workspace *workspace, enum undo_message message,
                         const struct buffer *texts)
{
    struct keeping *keeping = &workspace->keeping;
    struct packet request = {PACKET_UNDO, FILES_CHANNEL, message, (uint32_t)texts->size,
                             texts->data};
    buffer_append(&keeping->unanswered, &(char){(char)message}, 1);
    keeping->answer_by = clock_now() + LONGEST_SILENCE;
    if (!workspace->link->traits.shares_folders)
        stream_send(&workspace->link->stream, request);
    else if (!keeping->process.pid || !keeper_process_send(&keeping->process, request))
        keeping->answer_by = 0;
    loop_due(workspace->link->loop, keeping->answer_by);
    if (!keeping->answer_by || !stream_is_open(&workspace->link->stream))
        loop_again(workspace->link->loop);
}

static void send_mapped(struct workspace *workspace)
{
    const json_t *paths = workspace->keeping.mapped;
    AUTO_BUFFER texts = BUFFER(2 * MAX_MAPPED_SIZE);
    for (size_t i = 0; i < json_array_size(paths) && texts.size < MAX_MAPPED_SIZE; i++)
        if (json_is_text(json_array_get(paths, i)))
            packet_add_text(&texts, json_string_value(json_array_get(paths, i)));
    send_request(workspace, UNDO_MAPPED, &texts);
}

/* With a read-only root, the far copies count as the container's memory. */
static double budget_for(const struct workspace *workspace)
{
    double budget = cellkeep_options_number(workspace->link->options, CELLKEEP_OPTION_UNDO_BUDGET);
    double share = (double)workspace->link->traits.memory_limit / 4;
    bool is_in_memory =
        !workspace->link->traits.shares_folders && share > 0 &&
        cellkeep_options_flag(workspace->link->options, CELLKEEP_OPTION_READ_ONLY) &&
        !cellkeep_options_is_set(workspace->link->options, CELLKEEP_OPTION_UNDO_BUDGET);
    return is_in_memory && share < budget ? share : budget > 0 ? budget : (double)INT64_MAX;
}

static void open_keeper(struct workspace *workspace)
{
    struct keeping *keeping = &workspace->keeping;
    AUTO_BUFFER texts = BUFFER(PACKET_MAX_SIZE);
    if (workspace->link->traits.shares_folders) {
        keeper_process_start(&keeping->process, workspace->link->loop, NULL);
        buffer_printf(&texts, "%s%c%s%c", workspace->link->outer[WORK_FOLDER], 0, keeping->undo_dir,
                      0);
    } else {
        buffer_printf(&texts, "%s%c" FAR_UNDO_DIR "%c", workspace->link->inner[WORK_FOLDER], 0,
                      workspace->link->inner[RUN_FOLDER], 0);
    }
    buffer_printf(&texts, "%.0f%c", budget_for(workspace), 0);
    packet_add_text(&texts, workspace->fork_folder.path && !workspace->link->traits.shares_folders
                                ? "own"
                                : "");
    /* What the caller prints during a block may go to a file there, and is no part of the block. */
    struct stat output;
    for (int fd = STDOUT_FILENO; workspace->link->traits.shares_folders && fd <= STDERR_FILENO;
         fd++)
        if (fstat(fd, &output) == 0)
            buffer_printf(&texts, FILE_IDENTITY "%c", (uintmax_t)output.st_dev,
                          (uintmax_t)output.st_ino, 0);
    keeping->is_open = true;
    send_request(workspace, UNDO_OPEN, &texts);
    if (json_array_size(keeping->mapped))
        send_mapped(workspace);
}

/* Either text may be NULL. */
static void order(struct workspace *workspace, enum undo_message message, const char *text,
                  const char *other)
{
    AUTO_BUFFER texts = BUFFER(PACKET_MAX_SIZE);
    if (!workspace->keeping.is_open)
        open_keeper(workspace);
    if (text)
        packet_add_text(&texts, text);
    if (other)
        packet_add_text(&texts, other);
    send_request(workspace, message, &texts);
}

void workspace_mark_files(struct workspace *workspace)
{
    order(workspace, UNDO_MARK, NULL, NULL);
}

void workspace_mark_files_between_blocks(struct workspace *workspace)
{
    order(workspace, UNDO_MARK, "between", NULL);
}

void workspace_name_files(struct workspace *workspace, const char *label)
{
    order(workspace, UNDO_NAME, label, NULL);
}

void workspace_forget_files(struct workspace *workspace, const char *label)
{
    if (workspace->keeping.is_open)
        order(workspace, UNDO_FORGET, label, NULL);
    if (label)
        json_object_del(workspace->keeping.steps, label);
    else
        json_object_clear(workspace->keeping.steps);
}

void workspace_mark_step(struct workspace *workspace, size_t step)
{
    struct keeping *keeping = &workspace->keeping;
    char label[STEP_LABEL_SIZE];
    step_label_make(label, step);
    if (!keeping->steps)
        keeping->steps = json_object();
    json_object_set_new(keeping->steps, label, json_integer((json_int_t)step));
    workspace_name_files(workspace, label);
}

bool workspace_has_step(const struct workspace *workspace, size_t step)
{
    char label[STEP_LABEL_SIZE];
    step_label_make(label, step);
    return json_object_get(workspace->keeping.steps, label);
}

void workspace_keep_only_steps(struct workspace *workspace, const json_t *steps)
{
    const char *label;
    json_t *step;
    void *next;
    json_object_foreach_safe(workspace->keeping.steps, next, label, step) {
        size_t place = 0;
        while (place < json_array_size(steps) && !json_equal(json_array_get(steps, place), step))
            place++;
        if (place == json_array_size(steps))
            workspace_forget_files(workspace, label);
    }
}

static void take_given_up_steps(struct workspace *workspace, const struct keeper_report *report)
{
    const json_t *facts = report->facts[FACT_GIVEN_UP];
    for (size_t i = 0; i < json_array_size(facts); i++)
        json_object_del(workspace->keeping.steps,
                        json_text_or(json_array_get(facts, i), "path", ""));
    if (report->counts[FACT_GIVEN_UP] > json_array_size(facts))
        workspace_keep_only_steps(workspace, NULL);
}

void workspace_set_mapped_files(struct workspace *workspace, json_t *paths)
{
    struct keeping *keeping = &workspace->keeping;
    if (!json_is_array(paths) || json_equal(paths, keeping->mapped))
        return;
    json_decref(keeping->mapped);
    keeping->mapped = json_incref(paths);
    if (keeping->is_open)
        send_mapped(workspace);
}

void workspace_rewind_files(struct workspace *workspace, const char *label)
{
    struct keeping *keeping = &workspace->keeping;
    struct tm now;
    size_t size = strftime(keeping->kept_name, KEPT_NAME_SIZE, "%Y%m%d-%H%M%S-",
                           localtime_r(&(time_t){time(NULL)}, &now));
    text_random(keeping->kept_name + size, 9);
    keeping->rewind_step = REWIND_ASKED;
    order(workspace, UNDO_REWIND, label, keeping->kept_name);
}

void workspace_rewind_fork(struct workspace *workspace, const struct workspace *fork, size_t step)
{
    char label[STEP_LABEL_SIZE];
    step_label_make(label, step);
    const struct link *link = fork->link;
    const struct file_rules *rules = &workspace->protection.rules;
    AUTO_BUFFER texts = BUFFER(PACKET_MAX_SIZE);
    packet_add_text(&texts, label);
    if (link->traits.shares_folders) {
        packet_add_text(&texts, link->outer[WORK_FOLDER]);
        /* Such a keeper is on the host, and has copies of what code may not see. */
        buffer_append(&texts, buffer_text(&rules->list), rules->list.size);
        buffer_append(&texts, buffer_text(&rules->trees), rules->trees.size);
    } else {
        packet_add_text(&texts, link->inner[WORK_FOLDER]);
    }
    /* Rather than go without some rules, the request is one that fails. */
    if (texts.failed)
        buffer_resize(&texts, 0);
    if (!workspace->keeping.is_open)
        open_keeper(workspace);
    send_request(workspace, UNDO_REWIND_COPY, &texts);
}

json_t *workspace_take_rewind(struct workspace *workspace)
{
    return TAKE(workspace->keeping.rewind);
}

json_t *workspace_take_recovery(struct workspace *workspace)
{
    return TAKE(workspace->keeping.recovery);
}

void workspace_tell_of_removals(struct workspace *workspace, struct buffer *note)
{
    struct buffer *removals = &workspace->keeping.removals;
    buffer_add(note, buffer_text(removals));
    buffer_free(removals);
}

const char *workspace_files_gap(const struct workspace *workspace)
{
    return workspace->keeping.gap;
}

json_t *workspace_describe_marked_files(const struct workspace *workspace)
{
    if (!workspace_undoes_files(workspace))
        return NULL;
    return json_pack("{ss sO*}", "work_dir", workspace->link->inner[WORK_FOLDER], "uncovered",
                     workspace->keeping.uncovered);
}

static void trim(void *folders)
{
    kept_folders_trim(folders);
}

/* `undo` is the one that has just ended, or NULL. */
static void begin_trimming(struct workspace *workspace, const json_t *undo)
{
    struct keeping *keeping = &workspace->keeping;
    double budget = cellkeep_options_number(workspace->link->options, CELLKEEP_OPTION_UNDO_BUDGET);
    uint64_t limit = budget > 0 ? (uint64_t)budget : UINT64_MAX;
    if (keeping->is_trimming)
        return;
    snprintf(keeping->newest_folder, sizeof keeping->newest_folder, "%s",
             basename(json_text_or(undo, "kept_in", "")));
    keeping->folders = (struct kept_folders){
        .undo_dir = keeping->undo_dir,
        .work_dir = workspace->link->outer[WORK_FOLDER],
        .own_limit = limit,
        .whole_limit = limit > LEAST_FOR_ALL_KEPT ? limit : LEAST_FOR_ALL_KEPT,
        .newest = keeping->newest_folder,
    };
    keeping->is_trimming = true;
    task_start(&keeping->trimming, workspace->link->loop, trim, &keeping->folders);
}

static bool has_trimmed(struct keeping *keeping)
{
    if (!task_has_ended(&keeping->trimming))
        return false;
    AUTO_FREE char *news = TAKE(keeping->folders.news);
    if (news)
        buffer_printf(&keeping->removals, " %s", news);
    keeping->is_trimming = false;
    return true;
}

/* Sets "kept_in" if that folder is there. */
static void find_kept(const struct keeping *keeping, json_t *undo, const char *name)
{
    AUTO_FREE char *path = text_format("%s/%s", keeping->undo_dir, name);
    if (path && access(path, F_OK) == 0)
        json_object_set_new(undo, "kept_in", json_from_bytes(path, strlen(path)));
}

static void end_rewind(struct workspace *workspace)
{
    struct keeping *keeping = &workspace->keeping;
    keeping->rewind_step = REWIND_OVER;
    find_kept(keeping, keeping->rewind, keeping->kept_name);
    if (json_text_or(keeping->rewind, "kept_in", NULL))
        begin_trimming(workspace, keeping->rewind);
}

static void begin_fetching(struct workspace *workspace)
{
    struct keeping *keeping = &workspace->keeping;
    const char *name = keeping->kept_name;
    AUTO_FREE char *here = text_format("%s/%s", keeping->undo_dir, name);
    AUTO_FREE char *there =
        text_format(FAR_UNDO_DIR "/%s", workspace->link->inner[RUN_FOLDER], name);
    if (here && there)
        transfers_begin_between(workspace, fetch_displaced, "fetching what the undo displaced",
                                here, there);
    keeping->rewind_step = REWIND_FETCHING;
}

static void end_fetching(struct workspace *workspace)
{
    struct keeping *keeping = &workspace->keeping;
    struct mirror *mirror = workspace->transfers.mirror;
    AUTO(cellkeep_error) *error = NULL;
    end_rewind(workspace);
    if (workspace_take_transfer(workspace, NULL, &error) == CELLKEEP_OK) {
        order(workspace, UNDO_DISCARD, keeping->kept_name, NULL);
        return;
    }
    if (mirror)
        mirror->replaces_nothing = true;
    json_object_set_new(keeping->rewind, "not_fetched",
                        json_sprintf(FAR_UNDO_DIR "/%s (%s)", workspace->link->inner[RUN_FOLDER],
                                     keeping->kept_name, cellkeep_error_message(error)));
}

static void keep_account_of_rewind(struct keeping *keeping, const struct keeper_report *report)
{
    json_decref(keeping->rewind);
    keeping->rewind = keeper_report_as_undo(report);
}

static void take_rewind(struct workspace *workspace, const struct keeper_report *report)
{
    keep_account_of_rewind(&workspace->keeping, report);
    if (!workspace->link->traits.shares_folders && report->counts[FACT_KEPT])
        begin_fetching(workspace);
    else
        end_rewind(workspace);
}

static void take_opening(struct workspace *workspace, const struct keeper_report *report)
{
    struct keeping *keeping = &workspace->keeping;
    bool has_recovered = report->counts[FACT_PUT_BACK] || report->counts[FACT_REMOVED] ||
                         report->counts[FACT_KEPT] || report->counts[FACT_LEFT];
    uint32_t cleared = report->counts[FACT_CLEARED];
    if (cleared && !has_recovered && workspace->link->traits.shares_folders)
        buffer_printf(&keeping->removals,
                      " Removed from %s: the copies that %u killed session%s left.",
                      keeping->undo_dir, cleared, cleared == 1 ? "" : "s");
    if (keeping->rewind_step == REWIND_RESUMED) {
        CLEANUP(keeper_report_clear) struct keeper_report lost;
        keeper_report_fail(&lost, "the process that had the copies was killed");
        take_rewind(workspace, has_recovered ? report : &lost);
        return;
    }
    if (has_recovered && workspace->link->traits.shares_folders) {
        const char *name = json_text_or(json_array_get(report->facts[FACT_KEPT], 0), "path", NULL);
        json_decref(keeping->recovery);
        keeping->recovery = keeper_report_as_undo(report);
        if (name)
            find_kept(keeping, keeping->recovery, name);
    }
    begin_trimming(workspace, keeping->recovery);
}

static void take_mark(struct keeping *keeping, const struct keeper_report *report)
{
    free(keeping->gap);
    keeping->gap = keeper_report_gap(report);
    json_decref(TAKE(keeping->uncovered));
    if (!report->counts[FACT_FAILURE] && report->counts[FACT_UNCOVERED] <= MAX_FACTS_OF_A_KIND)
        keeping->uncovered = keeper_report_paths(report, FACT_UNCOVERED);
}

static void take_answer(struct workspace *workspace, const struct keeper_report *report)
{
    struct keeping *keeping = &workspace->keeping;
    enum undo_message request = (enum undo_message)keeping->unanswered.data[0];
    buffer_drop_front(&keeping->unanswered, 1);
    take_given_up_steps(workspace, report);
    if (request == UNDO_OPEN)
        take_opening(workspace, report);
    else if (request == UNDO_MARK)
        take_mark(keeping, report);
    else if (request == UNDO_REWIND && keeping->rewind_step == REWIND_ASKED)
        take_rewind(workspace, report);
    else if (request == UNDO_REWIND_COPY)
        keep_account_of_rewind(keeping, report);
    loop_again(workspace->link->loop);
}

/* After a kill, one more keeper takes up a rewind or a mark. The other copies are lost. */
static void lose_keeper(struct workspace *workspace, const char *why, bool was_killed)
{
    struct keeping *keeping = &workspace->keeping;
    CLEANUP(keeper_report_clear) struct keeper_report report;
    keeper_report_fail(&report, why);
    const char *waiting = keeping->unanswered.data;
    size_t count = keeping->unanswered.size;
    bool tries_again = was_killed && count && !memchr(waiting, UNDO_OPEN, count);
    bool marks = tries_again && waiting[count - 1] == UNDO_MARK;
    bool resumes = tries_again && keeping->rewind_step == REWIND_ASKED;
    keeper_process_forget(&keeping->process, workspace->link->loop);
    keeping->is_open = false;
    json_object_clear(keeping->steps);
    if (resumes)
        keeping->rewind_step = REWIND_FETCHING;
    while (keeping->unanswered.size)
        take_answer(workspace, &report);
    if (resumes) {
        keeping->rewind_step = REWIND_RESUMED;
        open_keeper(workspace);
    } else if (marks) {
        workspace_mark_files(workspace);
    }
}

bool keeping_take_packet(struct workspace *workspace, const struct packet *packet)
{
    struct keeping *keeping = &workspace->keeping;
    keeping->answer_by = clock_now() + LONGEST_SILENCE;
    if (packet->value == UNDO_LOST)
        lose_keeper(workspace, "the process that had the copies was killed", true);
    if (packet->value != UNDO_REPORT || !keeping->unanswered.size)
        return workspace_undoes_files(workspace);
    CLEANUP(keeper_report_clear) struct keeper_report report;
    if (!keeper_report_read(&report, packet))
        return false;
    take_answer(workspace, &report);
    return true;
}

void keeping_advance(struct workspace *workspace)
{
    struct keeping *keeping = &workspace->keeping;
    struct keeper_process *process = &keeping->process;
    if (process->pid &&
        (loop_take_ready(workspace->link->loop, process->fd) || !keeping->answer_by))
        for (struct packet packet; process->pid && keeper_process_receive(process, &packet);)
            keeping_take_packet(workspace, &packet);
    if (keeping->is_open && !workspace->link->traits.shares_folders &&
        !stream_is_open(&workspace->link->stream))
        lose_keeper(workspace, "the copies were lost with the place", false);
    else if (keeping->unanswered.size && loop_due(workspace->link->loop, keeping->answer_by))
        lose_keeper(workspace, "the process that has the copies does not answer", false);
    if (keeping->rewind_step == REWIND_FETCHING && !workspace_is_transferring(workspace))
        end_fetching(workspace);
    if (keeping->is_trimming && has_trimmed(keeping))
        loop_again(workspace->link->loop);
}

void keeping_close(struct workspace *workspace)
{
    if (workspace->keeping.process.pid)
        keeper_process_dismiss(&workspace->keeping.process);
}

bool keeping_has_closed(struct workspace *workspace, int64_t deadline)
{
    struct keeping *keeping = &workspace->keeping;
    struct packet packet = {.value = UNDO_WORKING};
    if (!has_trimmed(keeping))
        return false;
    while (keeping->process.pid && packet.value != UNDO_LOST)
        if (!keeper_process_receive(&keeping->process, &packet)) {
            if (!loop_due(workspace->link->loop, deadline))
                return false;
            break;
        }
    keeper_process_forget(&keeping->process, workspace->link->loop);
    buffer_free(&keeping->unanswered);
    buffer_free(&keeping->removals);
    free(keeping->undo_dir);
    free(keeping->gap);
    json_decref(keeping->mapped);
    json_decref(keeping->steps);
    json_decref(keeping->uncovered);
    json_decref(keeping->rewind);
    json_decref(keeping->recovery);
    *keeping = (struct keeping){0};
    return true;
}
