#include "executors/workspace/orders.h"

#include "executors/workspace/mirror.h"
#include "executors/workspace/protection.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>

const char *explain_file_failure(int failure)
{
    switch (failure) {
    case ELOOP:
        return "it is a link, and links are not followed";
    case ENOTDIR:
        return "its path passes through a file or a link, and links are not followed";
    case EISDIR:
        return "it is a folder";
    case ENXIO:
        return "it is a pipe, a socket or a device";
    case ESTALE:
        return "it changed while it was read";
    default:
        return strerrordesc_np(failure) ? strerrordesc_np(failure) : "Unknown error";
    }
}

static cellkeep_status fail_on(cellkeep_error **error, const char *verb, const char *path,
                               int failure)
{
    static const int of_the_path[] = {ENOENT, ENOTDIR, ELOOP, EISDIR, ENXIO, EACCES, ENAMETOOLONG};
    cellkeep_status status = CELLKEEP_UNAVAILABLE;
    for (size_t i = 0; i < COUNT(of_the_path); i++)
        if (failure == of_the_path[i])
            status = CELLKEEP_INVALID;
    return fail(error, status, "cannot %s %s: %s", verb, path, explain_file_failure(failure));
}

static cellkeep_status answer_with(struct transfer *transfer, json_t *answer,
                                   cellkeep_error **error)
{
    transfer->answer = answer ? json_to_text(answer) : NULL;
    json_decref(answer);
    return transfer->answer ? CELLKEEP_OK : fail_memory(error);
}

static json_t *describe_file(const char *path, uint64_t size)
{
    return json_pack("{so sI}", "path", json_from_bytes(path, strlen(path)), "size",
                     (json_int_t)size);
}

/* Only whether it can be executed carries over: the code may run as another user. */
static uint32_t mode_for(const struct file_entry *file)
{
    return file->mode & 0100 ? 0777 : 0666;
}

/* A file that cannot fit is refused before it has filled the disk. */
static void check_room(struct draft *draft, uint64_t size)
{
    struct statvfs disk;
    if (!draft->failure && fstatvfs(draft->fd, &disk) == 0 && disk.f_blocks && disk.f_frsize &&
        size / disk.f_frsize > disk.f_bfree)
        draft->failure = ENOSPC;
}

/* Sends the file, and fills `copy` unless that is NULL. Returns an errno. */
static int send_file(struct transfer *transfer, int fd, const struct file_entry *file,
                     struct draft *copy, uint64_t *far_version)
{
    if (!transfer_send_entry(transfer, TRANSFER_PUT, file))
        return ECANCELED;
    int failure = transfer_send_content(transfer, fd, file->size, copy);
    struct file_entry made;
    if (failure || !transfer->plan.far_work_dir)
        return failure;
    if (!transfer_receive_entry(transfer, &made))
        return ECANCELED;
    *far_version = made.version;
    return made.failure;
}

static bool is_hidden(const struct transfer_plan *plan, const char *path)
{
    return protection_refusal(plan->rules, plan->work_dir, path, ACCESS_READ);
}

/* Where the work directory is copied, the file goes into both at once. */
cellkeep_status order_put(struct transfer *transfer, cellkeep_error **error)
{
    const struct transfer_plan *plan = &transfer->plan;
    AUTO_UNLOCK *ledger = plan->mirror ? ledger_lock(plan->mirror->ledger, transfer) : NULL;
    if (transfer->stop)
        return CELLKEEP_CANCELLED;
    int refusal = protection_refusal(ledger ? &ledger_rules(ledger)->rules : plan->rules,
                                     plan->work_dir, plan->path, ACCESS_WRITE);
    if (refusal)
        return fail_on(error, "put", plan->path, refusal);
    struct file_entry file;
    AUTO_CLOSE int fd = open(plan->local_path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (!entry_of_open_file(fd, &file))
        return fail_on(error, "read", plan->local_path, file.failure);
    file.path = plan->path;
    file.mode = mode_for(&file);
    transfer->total = file.size;

    struct draft draft = DRAFT_NONE;
    bool writes_here = ledger || !plan->far_work_dir;
    uint64_t far_version = VERSION_GONE;
    if (writes_here) {
        folder_make(plan->work_dir, 0777);
        draft_open(&draft, plan->work_dir, plan->path, (int)file.mode);
        check_room(&draft, file.size);
    }
    if (!draft.failure)
        draft.failure = send_file(transfer, fd, &file, writes_here ? &draft : NULL, &far_version);
    draft_set_time(&draft, file.modified);
    if (draft_finish(&draft))
        return fail_on(error, "put", plan->path, draft.failure);
    if (ledger)
        ledger_set(ledger, plan->path, draft.version, far_version);
    return answer_with(transfer, describe_file(plan->path, file.size), error);
}

cellkeep_status order_get(struct transfer *transfer, cellkeep_error **error)
{
    const struct transfer_plan *plan = &transfer->plan;
    if (is_hidden(plan, plan->path))
        return fail_on(error, "get", plan->path, EACCES);
    struct file_entry file;
    AUTO_CLOSE int fd = -1;
    if (!plan->far_work_dir)
        fd = entry_open(plan->work_dir, plan->path, &file);
    else if (!transfer_send_path(transfer, TRANSFER_GET, plan->path) ||
             !transfer_receive_entry(transfer, &file))
        return CELLKEEP_CANCELLED;
    if (file.kind != ENTRY_FILE)
        return fail_on(error, "get", plan->path, file.failure ? file.failure : ENXIO);
    transfer->total = file.size;

    AUTO_FREE char *folder = path_folder(plan->local_path);
    if (!folder)
        return fail_memory(error);
    const char *name = strrchr(plan->local_path, '/') + 1;
    struct draft draft;
    draft_open(&draft, folder, *name && !text_equals(name, "..") ? name : ".",
               (int)mode_for(&file));
    check_room(&draft, file.size);
    if (draft.failure)
        return fail_on(error, "write", plan->local_path, draft_finish(&draft));
    if (plan->far_work_dir) {
        transfer_receive_content(transfer, &file, &draft);
    } else {
        draft.failure = transfer_send_content(transfer, fd, file.size, &draft);
        draft_set_time(&draft, file.modified);
    }
    if (draft_finish(&draft))
        return fail_on(error, "get", plan->path, draft.failure);
    return answer_with(transfer, describe_file(plan->path, file.size), error);
}

struct listing {
    const char *path;
    /* By path. */
    json_t *files;
    size_t count;
    bool is_complete;
    /* Of the path itself. */
    int failure;
};

static bool add_to_listing(void *data, const struct file_entry *entry)
{
    static const char *const types[] = {[ENTRY_FOLDER] = "folder",
                                        [ENTRY_FILE] = "file",
                                        [ENTRY_LINK] = "link",
                                        [ENTRY_OTHER] = "other",
                                        [ENTRY_FAILED] = "unreadable"};
    struct listing *listing = data;
    bool is_top = text_equals(entry->path, listing->path);
    bool has_room = listing->count++ <= MAX_LISTED;
    if (is_top)
        listing->failure = entry->failure;
    listing->is_complete &= has_room && entry->kind != ENTRY_FAILED;
    if (has_room && *entry->path && entry->kind != ENTRY_GONE &&
        !(is_top && entry->kind == ENTRY_FOLDER)) {
        json_t *file = describe_file(entry->path, entry->size);
        json_object_set_new(file, "type", json_string(types[entry->kind]));
        json_object_set_new(file, "modified", json_integer(entry->modified / SECOND));
        listing->is_complete &= json_object_set_new_nocheck(listing->files, entry->path, file) == 0;
    }
    /* The far end stops after the one that had no room. */
    return listing->count <= MAX_LISTED + 2;
}

static bool list_here(struct transfer *transfer, struct listing *listing)
{
    AUTO(tree) *tree = tree_new(transfer->plan.work_dir, TREE_LISTED);
    if (!tree)
        return false;
    tree_begin(tree, listing->path);
    for (struct file_entry entry; !transfer->stop && tree_next(tree, &entry);)
        if (!is_hidden(&transfer->plan, entry.path) && !add_to_listing(listing, &entry))
            break;
    return !transfer->stop;
}

static bool list_there(struct transfer *transfer, struct listing *listing)
{
    if (transfer_send_path(transfer, TRANSFER_LIST, listing->path) &&
        !transfer_receive_entries(transfer, add_to_listing, listing))
        transfer_stop(transfer, STOPPED_BY_NONSENSE);
    return !transfer->stop;
}

cellkeep_status order_list(struct transfer *transfer, cellkeep_error **error)
{
    json_auto_t *files = json_object(), *sorted = json_array();
    struct listing listing = {transfer->plan.path, files, .is_complete = true};
    if (!(transfer->plan.far_work_dir ? list_there : list_here)(transfer, &listing))
        return fail_memory(error);
    if (listing.failure)
        return fail_on(error, "list", *listing.path ? listing.path : ".", listing.failure);
    AUTO_FREE const char **paths = json_sorted_keys(files);
    if (!paths)
        return fail_memory(error);
    for (size_t i = 0; paths[i]; i++)
        json_array_append(sorted, json_object_get(files, paths[i]));
    return answer_with(
        transfer, json_pack("{sO sb}", "files", sorted, "complete", listing.is_complete), error);
}
