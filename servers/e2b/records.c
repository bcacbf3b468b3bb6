/* What the store has of a sandbox besides its sessions' saves, so that it outlasts the server. */
#include "servers/e2b/contexts.h"

#include "support/files.h"
#include "support/lock.h"
#include "support/remove.h"
#include "support/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#define RECORD_NAME "sandbox.json"
#define MAX_RECORD_SIZE (256 * MIB)

const struct store_settings *sandboxes_store(const struct sandboxes *all)
{
    return &sessions_settings(all->owner->sessions)->store;
}

char *records_folder(const struct sandboxes *all, const char *name)
{
    AUTO_FREE char *scope = text_format("%s/%s", all->owner->name, name);
    return scope && sandboxes_store(all)->dir ? store_folder(sandboxes_store(all), scope) : NULL;
}

bool records_write(int folder, const char *name, const json_t *record, bool flushes)
{
    AUTO_FREE char *text = json_to_text(record), *draft = text_format(".%s.new", name);
    AUTO_CLOSE int fd =
        text && draft ? openat(folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
    return fd >= 0 && file_write_all(fd, text, strlen(text)) && (!flushes || file_flush(fd)) &&
           renameat(folder, draft, folder, name) == 0 && (!flushes || folder_flush(folder));
}

json_t *records_read(int folder, const char *name)
{
    AUTO_BUFFER text = BUFFER(MAX_RECORD_SIZE);
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && file_read_all(fd, &text) ? json_read(buffer_text(&text), text.size, NULL)
                                               : NULL;
}

static bool lock_folder(struct sandbox *sandbox, bool makes_it)
{
    AUTO_FREE char *path = records_folder(sandbox->all, strchr(sandbox->scope, '/') + 1);
    if (!path || (makes_it && !folder_make(path, 0700)))
        return false;
    sandbox->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (flock(sandbox->folder, LOCK_EX | LOCK_NB) < 0)
        close_descriptor(&sandbox->folder);
    return sandbox->folder >= 0;
}

bool sandbox_write_record(struct sandbox *sandbox)
{
    LOCK_SCOPE(&sandbox->lock);
    if (sandbox->state == SANDBOX_GONE || (sandbox->folder < 0 && !lock_folder(sandbox, true)))
        return false;
    bool is_paused = sandbox->state == SANDBOX_PAUSED;
    json_auto_t *record =
        json_pack("{sO sb sI so}", "terms", sandbox->terms, "paused", is_paused, "endAt",
                  (json_int_t)sandbox->end_at, "contexts", contexts_describe(sandbox));
    return records_write(sandbox->folder, RECORD_NAME, record, is_paused || sandbox->is_going_down);
}

static bool are_whole(json_t *terms)
{
    return wire_text(terms, "templateID") && wire_text(terms, "template") &&
           wire_text(terms, "token") && json_is_object(json_object_get(terms, "metadata")) &&
           wire_are_variables(json_object_get(terms, "envVars"));
}

struct sandbox *sandbox_read_record(struct sandboxes *all, const char *id)
{
    AUTO(sandbox) *sandbox = sandbox_new(all, id, json_object());
    if (!sandbox || !lock_folder(sandbox, false))
        return NULL;
    json_auto_t *record = records_read(sandbox->folder, RECORD_NAME);
    if (json_object_update(sandbox->terms, json_object_get(record, "terms")) < 0 ||
        !are_whole(sandbox->terms) || !contexts_read(sandbox, json_object_get(record, "contexts")))
        return NULL;
    sandbox->state = wire_asks(record, "paused") ? SANDBOX_PAUSED : SANDBOX_RUNNING;
    sandbox->end_at = json_integer_value(json_object_get(record, "endAt"));
    if (sessions_have_save(all->owner->sessions, sandbox->scope, MAIN_CONTEXT))
        return TAKE(sandbox);
    /* Its save has expired, or its server was killed before there was one. Any other file there
     * is a save that was kept or set aside, and stays. */
    AUTO_FREE char *path = records_folder(all, strchr(sandbox->scope, '/') + 1);
    if (path && unlinkat(sandbox->folder, RECORD_NAME, 0) == 0)
        rmdir(path);
    return NULL;
}

void sandbox_remove_record(struct sandbox *sandbox)
{
    LOCK_SCOPE(&sandbox->lock);
    AUTO_FREE char *path = records_folder(sandbox->all, strchr(sandbox->scope, '/') + 1);
    if (path)
        remove_tree(path);
}
