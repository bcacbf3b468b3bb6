#include "supervisor/undo/keeper.h"

#include "supervisor/undo/disk.h"
#include "supervisor/undo/report.h"
#include "supervisor/undo/rewind.h"
#include "supervisor/undo/scan.h"
#include "supervisor/undo/steps.h"
#include "support/files.h"
#include "support/remove.h"
#include "support/text.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>

#define MOST_TEXTS 6

static char *work_dir, *undo_dir;
static bool owns_work_dir;
/* Why no request can be carried out. */
static int failure_to_open = EINVAL;

static int open_keeper(const char *const *texts)
{
    if (work_dir || !texts[3])
        return EINVAL;
    /* Links in the path are the user's now, and would be the code's later. */
    work_dir = text_starts(texts[0], "/proc/") ? strdup(texts[0]) : realpath(texts[0], NULL);
    undo_dir = strdup(texts[1]);
    owns_work_dir = *texts[3];
    for (size_t i = 4; i < MOST_TEXTS && texts[i]; i++)
        scan_ignore(texts[i]);
    AUTO_CLOSE int root = work_dir ? disk_open_root(work_dir) : -1;
    if (root < 0 || !undo_dir)
        return errno;
    copies_clear_abandoned(undo_dir, plan_finish_abandoned, &(struct plan){work_dir, root});
    int failure = copies_open(undo_dir, strtoull(texts[2], NULL, 10));
    return failure ? failure : scan_open(work_dir);
}

static int mark(int root, enum period period, int failure)
{
    if (!failure)
        failure = scan_and_mark(root, period);
    /* An older state must not pass for that before the next block. */
    if (failure) {
        mark_forget("");
        steps_give_up_all();
    }
    return failure;
}

static int name_mark(const char *label)
{
    bool is_step = *label == STEP_LABEL_START;
    mark_forget(label);
    if (is_step)
        steps_make_way_for_mark();
    int failure = mark_find("") ? mark_set(label) : UNDO_NO_MARK;
    if (failure && is_step)
        report_add(FACT_GIVEN_UP, failure, label);
    return failure;
}

static int rewind_copy(int root, const struct packet *request, const char *label,
                       const char *folder)
{
    AUTO_FILE_RULES rules = {0};
    for (const char *text = folder; (text = packet_next_text(request, text));)
        if (*text == '/')
            file_rules_add_tree(&rules, text, ACCESS_NONE);
        else if (*text)
            file_rules_add(&rules, text + 1, (enum access)text[0]);
    if (file_rules_have_failed(&rules))
        return ENOMEM;
    AUTO_CLOSE int copy = disk_open_root(folder);
    if (copy < 0)
        return errno;
    return rewind_copy_to(label, root, work_dir, &rules,
                          (struct plan){folder, copy, copies_folder()});
}

static int serve_open(const struct packet *request, const char *const *texts)
{
    AUTO_CLOSE int root = disk_open_root(work_dir);
    int failure = root < 0 ? errno : 0;
    const char *name = request->value == UNDO_REWIND ? texts[1] : texts[0];
    AUTO_FREE char *kept_dir = name ? text_format("%s/%s", undo_dir, name) : NULL;
    if (request->value == UNDO_MARK)
        return mark(root, texts[0] ? BETWEEN_BLOCKS : DURING_BLOCK, failure);
    if (request->value == UNDO_MAPPED)
        scan_set_mapped(request);
    else if (request->value == UNDO_FORGET)
        mark_forget(texts[0]);
    else if (!kept_dir)
        return EINVAL;
    else if (request->value == UNDO_NAME)
        return name_mark(texts[0]);
    else if (request->value == UNDO_DISCARD)
        remove_tree(kept_dir);
    else if (request->value == UNDO_REWIND_COPY)
        return failure    ? failure
               : texts[1] ? rewind_copy(root, request, texts[0], texts[1])
                          : EINVAL;
    else if (!failure)
        return rewind_to(texts[0], (struct plan){work_dir, root, copies_folder(), kept_dir});
    return failure;
}

static void serve(const struct packet *request)
{
    const char *texts[MOST_TEXTS] = {packet_next_text(request, NULL)};
    for (size_t i = 1; i < MOST_TEXTS && texts[i - 1]; i++)
        texts[i] = packet_next_text(request, texts[i - 1]);
    report_begin();
    if (request->value == UNDO_OPEN)
        failure_to_open = open_keeper(texts);
    int failure = failure_to_open || request->value == UNDO_OPEN ? failure_to_open
                                                                 : serve_open(request, texts);
    if (failure)
        report_add(FACT_FAILURE, failure, "");
    if (!failure_to_open && request->value != UNDO_NAME && request->value != UNDO_FORGET)
        steps_keep_to_share();
    report_send();
}

static bool read_more(struct buffer *incoming, int owner)
{
    struct pollfd waits[] = {{STDIN_FILENO, POLLIN}, {owner, POLLIN}};
    char *room = buffer_reserve(incoming, CHUNK_SIZE);
    if (!room || poll(waits, COUNT(waits), -1) < 0 || !waits[0].revents)
        return false;
    ssize_t size = read(STDIN_FILENO, room, CHUNK_SIZE);
    buffer_resize(incoming, incoming->size + (size > 0 ? (size_t)size : 0));
    return size > 0;
}

void keeper_serve(int owner)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, KEEPER_NAME);
    AUTO_BUFFER incoming = BUFFER(PACKET_MAX_SIZE + 2 * CHUNK_SIZE);
    while (read_more(&incoming, owner)) {
        size_t used = 0;
        for (struct packet request; packet_read(&incoming, &used, &request) == PACKET_WHOLE;)
            serve(&request);
        buffer_drop_front(&incoming, used);
    }
    copies_close();
    if (owns_work_dir && work_dir)
        remove_tree(work_dir);
}
