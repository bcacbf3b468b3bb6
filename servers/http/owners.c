#include "servers/http/owners.h"

#include "servers/http/folders.h"
#include "servers/http/microhttpd.h"
#include "servers/http/spool.h"
#include "support/handles.h"
#include "support/lock.h"
#include "support/text.h"
#include "support/thread.h"

#include <strings.h>

void owner_unref(struct owner *owner)
{
    if (!owner || --owner->references)
        return;
    owner->owners->settings->protocol->free(owner->protocol_data);
    sessions_stop(owner->sessions);
    client_links_sweep(&owner->links);
    sessions_free(owner->sessions);
    free(owner);
}

static struct owner *owner_ref(struct owner *owner)
{
    if (owner)
        owner->references++;
    return owner;
}

static struct owner *owner_new(struct owners *owners, const struct tokens *tokens, const char *name,
                               cellkeep_error **error)
{
    struct session_settings settings = owners->settings->sessions;
    AUTO(cellkeep_options) *options = cellkeep_options_copy(settings.options);
    AUTO_FREE struct owner *owner = malloc(sizeof *owner);
    if (!options || !owner) {
        fail_memory(error);
        return NULL;
    }
    *owner = (struct owner){.owners = owners, .links = CLIENT_LINKS_NONE, .references = 1};
    memcpy(owner->name, name, strlen(name) + 1);
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        owner->quotas[limit].limit = owners->settings->limits[limit].each_owner;
    settings.options = options;
    settings.max_sessions = owner->quotas[LIMIT_SESSIONS].limit;
    settings.max_calls = owner->quotas[LIMIT_CALLS].limit;
    settings.fit_to_chat = folders_are_given(options) ? folders_fit_to_chat : NULL;
    settings.record.open_file = spool_new;
    settings.all_sessions = &owners->totals[LIMIT_SESSIONS];
    if (folders_fit_to_owner(owners->settings, options, name, error) == CELLKEEP_OK &&
        capacity_share(&owners->capacity, owners->settings, tokens, name, options, error) ==
            CELLKEEP_OK)
        owner->sessions = sessions_new(&settings, error);
    if (owner->sessions && !(owner->protocol_data = owners->settings->protocol->open(owner))) {
        sessions_free(TAKE(owner->sessions));
        fail_memory(error);
    }
    return owner->sessions ? TAKE(owner) : NULL;
}

static void list_free(struct owner_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        owner_unref(list->items[i]);
    free(list->items);
}

static int compare_with_name(const void *name, const void *owner)
{
    return strcasecmp(name, (*(struct owner *const *)owner)->name);
}

static struct owner *list_find(const struct owner_list *list, const char *name)
{
    struct owner **found = name && list->count ? bsearch(name, list->items, list->count,
                                                         sizeof(struct owner *), compare_with_name)
                                               : NULL;
    return found && text_equals((*found)->name, name) ? *found : NULL;
}

static void *stop_owner(void *data)
{
    struct owner *owner = data;
    owner->owners->settings->protocol->stop(owner->protocol_data);
    sessions_stop(owner->sessions);
    return NULL;
}

/* Side by side, so that many owners take no longer than one. */
static void stop_all_but(const struct owner_list *list, const struct owner_list *kept)
{
    AUTO_FREE pthread_t *threads = calloc(list->count + 1, sizeof *threads);
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        struct owner *owner = list->items[i];
        if (list_find(kept, owner->name))
            continue;
        owner->is_stopping = true;
        if (threads && thread_start(&threads[count], stop_owner, owner))
            count++;
        else
            stop_owner(owner);
    }
    while (count)
        pthread_join(threads[--count], NULL);
}

void owners_init(struct owners *owners, const struct http_settings *settings)
{
    *owners = (struct owners){.settings = settings, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        owners->totals[limit].limit = settings->limits[limit].total;
}

/* Those who were owners before keep their sessions. */
static cellkeep_status list_fill(struct owner_list *list, struct owners *owners,
                                 const struct tokens *tokens, cellkeep_error **error)
{
    if (!(list->items = calloc(tokens->count + 1, sizeof(struct owner *))))
        return fail_memory(error);
    for (size_t i = 0; i < tokens->count; i++) {
        const char *name = tokens->items[i].owner;
        if (list_find(list, name))
            continue;
        AUTO(cellkeep_error) *cause = NULL;
        struct owner *owner = owner_ref(list_find(&owners->list, name));
        if (!owner && !(owner = owner_new(owners, tokens, name, &cause)))
            return fail_with(error, &cause);
        list->items[list->count++] = owner;
    }
    return CELLKEEP_OK;
}

cellkeep_status owners_load(struct owners *owners, cellkeep_error **error)
{
    AUTO(cellkeep_error) *cause = NULL;
    AUTO_FREE struct tokens *tokens = tokens_read(owners->settings->tokens_file, &cause);
    if (!tokens)
        return fail_with(error, &cause);
    if (!owners->tokens)
        owners->capacity = capacity_measure(owners->settings, tokens);
    CLEANUP(list_free) struct owner_list list = {0};
    TRY(list_fill(&list, owners, tokens, error));

    pthread_mutex_lock(&owners->lock);
    free(owners->tokens);
    owners->tokens = TAKE(tokens);
    struct owner_list former = owners->list;
    /* A file that is being written may be empty. That shuts all out, but costs them nothing. */
    if (list.count) {
        owners->list = list;
        list = former;
    }
    pthread_mutex_unlock(&owners->lock);
    stop_all_but(&former, &owners->list);
    return CELLKEEP_OK;
}

void owners_sweep(struct owners *owners)
{
    for (size_t i = 0; i < owners->list.count; i++)
        client_links_sweep(&owners->list.items[i]->links);
}

void owners_stop(struct owners *owners)
{
    stop_all_but(&owners->list, &(struct owner_list){0});
}

void owners_free(struct owners *owners)
{
    list_free(&owners->list);
    free(owners->tokens);
    pthread_mutex_destroy(&owners->lock);
}

struct owner *owners_find(struct owners *owners, const char *token)
{
    LOCK_SCOPE(&owners->lock);
    return owner_ref(list_find(&owners->list, tokens_find(owners->tokens, token)));
}

struct owner *owners_find_named(struct owners *owners, const char *name)
{
    LOCK_SCOPE(&owners->lock);
    return owners->tokens->count ? owner_ref(list_find(&owners->list, name)) : NULL;
}

size_t owners_count_busy_sessions(struct owners *owners)
{
    LOCK_SCOPE(&owners->lock);
    size_t count = 0;
    for (size_t i = 0; i < owners->list.count; i++)
        count += sessions_count_busy(owners->list.items[i]->sessions);
    return count;
}

bool owner_take(struct owner *owner, enum limit limit, size_t amount, struct refusal *refusal)
{
    struct quota *own = &owner->quotas[limit], *total = &owner->owners->totals[limit];
    const char *name = limit_name(limit), *unit = limit_is_size(limit) ? " bytes" : "";
    if (!quota_take(own, amount))
        return refuse(refusal, MHD_HTTP_TOO_MANY_REQUESTS, name,
                      "one owner may have %zu%s under way at once (the server's --max-%s); let "
                      "some finish first",
                      own->limit, unit, name);
    if (quota_take(total, amount))
        return true;
    quota_give(own, amount);
    return refuse(refusal, MHD_HTTP_SERVICE_UNAVAILABLE, name,
                  "all owners together may have %zu%s under way at once (the server's "
                  "--max-total-%s); try again later",
                  total->limit, unit, name);
}

void owner_give(struct owner *owner, enum limit limit, size_t amount)
{
    quota_give(&owner->quotas[limit], amount);
    quota_give(&owner->owners->totals[limit], amount);
}
