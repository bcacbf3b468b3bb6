/* One owner's table of sandboxes, and the thread that ends them when their time is up. */
#include "servers/e2b/sandbox.h"

#include "support/bell.h"
#include "support/lock.h"
#include "support/text.h"
#include "support/thread.h"
#include "support/waiting.h"

#include <dirent.h>
#include <sys/param.h>

/* Times are the wall clock's, which may jump. */
#define LONGEST_SLEEP_MS 60000

void *sandboxes_new(struct owner *owner)
{
    struct sandboxes *all = malloc(sizeof *all);
    if (all)
        *all = (struct sandboxes){.owner = owner,
                                  .templates = {owner, PTHREAD_MUTEX_INITIALIZER},
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .timer_bell = -1,
                                  .loading = PTHREAD_MUTEX_INITIALIZER};
    return all;
}

static struct sandbox *move_to_stopped(struct sandboxes *all)
{
    LOCK_SCOPE(&all->lock);
    struct sandbox *sandbox = all->first;
    if (sandbox) {
        all->first = sandbox->next;
        sandbox->next = all->stopped;
        all->stopped = sandbox;
    }
    return sandbox;
}

void sandboxes_stop(void *sandboxes)
{
    struct sandboxes *all = sandboxes;
    pthread_mutex_lock(&all->lock);
    bool joins = all->has_timer && !all->is_stopping;
    all->is_stopping = true;
    for (struct sandbox *sandbox = all->first; sandbox; sandbox = sandbox->next)
        bell_ring(sandbox->down_bell);
    pthread_mutex_unlock(&all->lock);
    if (joins) {
        bell_ring(all->timer_bell);
        pthread_join(all->timer, NULL);
    }
    for (struct sandbox *sandbox; (sandbox = move_to_stopped(all));)
        sandbox_stop(sandbox);
}

void sandboxes_free(void *sandboxes)
{
    AUTO_FREE struct sandboxes *all = sandboxes;
    sandboxes_stop(all);
    for (struct sandbox *sandbox; (sandbox = all->stopped); sandbox_unref(sandbox))
        all->stopped = sandbox->next;
    templates_free(&all->templates);
    close_descriptor(&all->timer_bell);
    pthread_mutex_destroy(&all->lock);
    pthread_mutex_destroy(&all->loading);
}

/* A reference to the running sandbox that ends first, or NULL. */
static struct sandbox *next_to_end(struct sandboxes *all, bool *is_stopping)
{
    LOCK_SCOPE(&all->lock);
    struct sandbox *next = NULL;
    for (struct sandbox *sandbox = all->first; sandbox; sandbox = sandbox->next)
        if (sandbox->state == SANDBOX_RUNNING && (!next || sandbox->end_at < next->end_at))
            next = sandbox;
    *is_stopping = all->is_stopping;
    return next && !all->is_stopping ? sandbox_ref(next) : NULL;
}

static void *run_timer(void *data)
{
    struct sandboxes *all = data;
    for (bool is_stopping = false; !is_stopping;) {
        bell_clear(all->timer_bell);
        struct sandbox *next = next_to_end(all, &is_stopping);
        int64_t left = next ? MIN(next->end_at - wire_now(), LONGEST_SLEEP_MS) : LONGEST_SLEEP_MS;
        if (left <= 0)
            sandbox_expire(next);
        sandbox_unref(next);
        if (left > 0 && !is_stopping)
            poll_until(&(struct pollfd){all->timer_bell, POLLIN}, 1,
                       clock_now() + left * MILLISECOND);
    }
    return NULL;
}

/* With the lock held. */
static bool start_timer(struct sandboxes *all)
{
    if (all->timer_bell < 0)
        all->timer_bell = bell_new();
    if (!all->has_timer && all->timer_bell >= 0)
        all->has_timer = thread_start(&all->timer, run_timer, all);
    return all->has_timer;
}

static bool has_same_key(const struct sandbox *one, const struct sandbox *other)
{
    return text_equals(wire_text(one->terms, "key"), wire_text(other->terms, "key")) &&
           text_equals(wire_text(one->terms, "scope"), wire_text(other->terms, "scope"));
}

struct sandbox *sandboxes_add(struct sandboxes *all, struct sandbox *sandbox)
{
    LOCK_SCOPE(&all->lock);
    if (all->is_stopping || !start_timer(all))
        return NULL;
    struct sandbox **end = &all->first;
    for (; *end; end = &(*end)->next)
        if (sandbox->state == SANDBOX_NEW && has_same_key(*end, sandbox))
            return sandbox_ref(*end);
    *end = sandbox_ref(sandbox);
    bell_ring(all->timer_bell);
    return sandbox_ref(sandbox);
}

void sandbox_note(struct sandbox *sandbox, enum sandbox_state state, int64_t end_at)
{
    struct sandboxes *all = sandbox->all;
    pthread_mutex_lock(&all->lock);
    sandbox->state = state;
    sandbox->end_at = end_at;
    struct sandbox **at = &all->first;
    while (*at && *at != sandbox)
        at = &(*at)->next;
    AUTO(sandbox) *removed = state == SANDBOX_GONE ? *at : NULL;
    if (removed)
        *at = TAKE(removed->next);
    bell_ring(all->timer_bell);
    pthread_mutex_unlock(&all->lock);
    if (state != SANDBOX_GONE)
        sandbox_write_record(sandbox);
}

static struct sandbox *find_in_table(struct sandboxes *all, const char *id)
{
    LOCK_SCOPE(&all->lock);
    for (struct sandbox *sandbox = all->first; sandbox; sandbox = sandbox->next)
        if (text_equals(sandbox->id, id))
            return sandbox_ref(sandbox);
    return NULL;
}

/* With `loading` held. */
static struct sandbox *load(struct sandboxes *all, const char *id)
{
    struct sandbox *known = find_in_table(all, id);
    AUTO(sandbox) *stored = known || !wire_is_id(id) ? NULL : sandbox_read_record(all, id);
    return stored ? sandboxes_add(all, stored) : known;
}

/* With `loading` held. */
static void load_all(struct sandboxes *all)
{
    all->has_loaded = true;
    AUTO_FREE char *chats = records_folder(all, "");
    DIR *folder = chats ? opendir(chats) : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (text_starts(entry->d_name, SANDBOX_PREFIX))
            sandbox_unref(load(all, entry->d_name + strlen(SANDBOX_PREFIX)));
    if (folder)
        closedir(folder);
}

struct sandbox *sandboxes_find(struct sandboxes *all, const char *id)
{
    LOCK_SCOPE(&all->loading);
    if (!all->has_loaded)
        load_all(all);
    /* A server that had it then may have stopped since. */
    return load(all, id);
}

struct sandbox **sandboxes_list(struct sandboxes *all)
{
    pthread_mutex_lock(&all->loading);
    load_all(all);
    pthread_mutex_unlock(&all->loading);
    LOCK_SCOPE(&all->lock);
    size_t count = 0;
    for (struct sandbox *sandbox = all->first; sandbox; sandbox = sandbox->next)
        count++;
    struct sandbox **list = calloc(count + 1, sizeof(struct sandbox *)), **end = list;
    for (struct sandbox *sandbox = all->first; list && sandbox; sandbox = sandbox->next)
        if (sandbox->state != SANDBOX_NEW)
            *end++ = sandbox_ref(sandbox);
    return list;
}
