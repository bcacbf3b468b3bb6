#include "servers/e2b/contexts.h"

#include "servers/http/microhttpd.h"
#include "support/handles.h"
#include "support/lock.h"
#include "support/text.h"

#include <stdio.h>

/* `id` is NULL for a fresh one. */
static struct context *context_new(const char *id, const struct language *language,
                                   const char *folder, bool is_default)
{
    AUTO(context) *context = malloc(sizeof *context);
    if (!context)
        return NULL;
    *context = (struct context){.references = 1,
                                .language = language,
                                .folder = strdup(folder),
                                .is_default = is_default,
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    if (id)
        snprintf(context->id, sizeof context->id, "%s", id);
    else
        text_random(context->id, sizeof context->id);
    return context->folder ? TAKE(context) : NULL;
}

static struct context *context_ref(struct context *context)
{
    context->references++;
    return context;
}

void context_unref(struct context *context)
{
    if (!context || --context->references)
        return;
    session_unref(context->session);
    pthread_mutex_destroy(&context->lock);
    free(context->folder);
    free(context->untold);
    free(context);
}

json_t *context_describe(const struct context *context)
{
    return json_pack("{ss ss ss sb}", "id", context->id, "language", context->language->name, "cwd",
                     context->folder, "default", context->is_default);
}

static bool is_main(const struct context *context)
{
    return text_equals(context->id, MAIN_CONTEXT);
}

/* ---- Its session, with its lock held ---- */

static void close_session(struct context *context, void (*end)(struct session *session))
{
    if (!context->session)
        return;
    end(context->session);
    session_await_end(context->session);
    session_unref(TAKE(context->session));
}

static void begin_anew(struct context *context)
{
    context->is_unsettled = true;
    context->blocks = 0;
    free(TAKE(context->untold));
    text_random(context->state_name, sizeof context->state_name);
}

static bool try_kernel(struct sandbox *sandbox, struct context *context, const char *kernel,
                       int client, struct refusal *refusal)
{
    bool is_saved = context->language == python_language;
    if (!(context->session = sandbox_open_session(sandbox, context->id, is_saved, refusal)))
        return false;
    begin_anew(context);
    context->is_broken = false;
    struct errand errand;
    errand_begin(&errand, context->session, errand_new_call(CALL_HANDLER_ONLY), NULL);
    AUTO(cellkeep_error) *error = NULL;
    session_fill(context->session,
                 session_new_executor_beside(sandbox_session(sandbox), kernel, &error));
    if (errand_await(&errand, (struct patience){client, sandbox->down_bell}, refusal))
        return true;
    close_session(context, session_stop);
    return error ? refuse_for_library(refusal, error) : false;
}

static bool refuse_for_context(struct refusal *refusal, const char *id)
{
    return refuse(refusal, MHD_HTTP_NOT_FOUND, "context", "Context %.64s not found", id);
}

static bool open_session(struct sandbox *sandbox, struct context *context, int client,
                         struct refusal *refusal)
{
    if (context->is_removed)
        return refuse_for_context(refusal, context->id);
    if (context->is_broken && !is_main(context))
        close_session(context, session_discard);
    if (context->session)
        return true;
    const char *const *kernels = context->language->kernels;
    struct refusal failure;
    do {
        if (try_kernel(sandbox, context, *kernels, client, &failure))
            return true;
    } while (*++kernels);
    bool lacks_kernel = context->language->kernels[0] && *context->language->kernels[0] &&
                        failure.status == MHD_HTTP_INTERNAL_SERVER_ERROR;
    if (lacks_kernel)
        return refuse(refusal, MHD_HTTP_NOT_IMPLEMENTED, "language",
                      "%s is not supported in this sandbox: %.900s", context->language->name,
                      failure.message);
    *refusal = failure;
    return false;
}

bool context_submit(struct sandbox *sandbox, struct context *context, struct call *call, int client,
                    struct refusal *refusal)
{
    LOCK_SCOPE(&context->lock);
    AUTO(cellkeep_error) *error = NULL;
    context->is_used = true;
    return open_session(sandbox, context, client, refusal) &&
           (session_submit(context->session, call, &error) == CELLKEEP_OK ||
            refuse_for_library(refusal, error));
}

bool context_restart(struct sandbox *sandbox, struct context *context, int client,
                     struct refusal *refusal)
{
    LOCK_SCOPE(&context->lock);
    if (!open_session(sandbox, context, client, refusal))
        return false;
    session_cancel(context->session, BLOCKS_CALLER);
    session_interrupt(context->session);
    bool has_restarted = errand_run(context->session, CALL_RESTART,
                                    (struct patience){-1, sandbox->down_bell}, refusal);
    /* The lock keeps calls out, and those before the restart have ended. */
    if (has_restarted)
        begin_anew(context);
    return has_restarted;
}

/* ---- The list ---- */

static void unlist(struct sandbox *sandbox, struct context *context)
{
    LOCK_SCOPE(&sandbox->lock);
    struct context **at = &sandbox->contexts;
    while (*at && *at != context)
        at = &(*at)->next;
    if (*at) {
        *at = TAKE(context->next);
        context->references--;
    }
}

void context_remove(struct sandbox *sandbox, struct context *context)
{
    unlist(sandbox, context);
    sandbox_write_record(sandbox);
    LOCK_SCOPE(&context->lock);
    context->is_removed = true;
    close_session(context, session_discard);
}

/* Returns that context, or the default one that there is already. Those come before the others. */
static struct context *enlist(struct sandbox *sandbox, struct context *context)
{
    LOCK_SCOPE(&sandbox->lock);
    struct context **at = &sandbox->contexts;
    for (; *at && (!context->is_default || (*at)->is_default); at = &(*at)->next)
        if (context->is_default && (*at)->language == context->language)
            return context_ref(*at);
    context->next = *at;
    *at = context_ref(context);
    return context_ref(context);
}

struct context *contexts_find(struct sandbox *sandbox, const char *id, struct refusal *refusal)
{
    LOCK_SCOPE(&sandbox->lock);
    for (struct context *context = sandbox->contexts; context; context = context->next)
        if (text_equals(context->id, id))
            return context_ref(context);
    refuse_for_context(refusal, id);
    return NULL;
}

struct context *contexts_open(struct sandbox *sandbox, const struct language *language,
                              const char *folder, bool is_default, int client,
                              struct refusal *refusal)
{
    AUTO(context) *fresh = context_new(NULL, language, folder, is_default);
    if (!fresh) {
        refuse_for_memory(refusal);
        return NULL;
    }
    LOCK_SCOPE(&fresh->lock);
    AUTO(context) *context = enlist(sandbox, fresh);
    if (context != fresh)
        return TAKE(context);
    if (!open_session(sandbox, context, client, refusal)) {
        context->is_removed = true;
        unlist(sandbox, context);
        return NULL;
    }
    sandbox_write_record(sandbox);
    return TAKE(context);
}

/* E2B's list always has one for JavaScript. Only a start shows whether there is a kernel. */
static void try_javascript(struct sandbox *sandbox, int client)
{
    struct refusal failure = {0};
    AUTO(context) *context =
        contexts_open(sandbox, language_find("javascript"), HOME_FOLDER, true, client, &failure);
    sandbox->has_tried_javascript = context || failure.status == MHD_HTTP_NOT_IMPLEMENTED;
    if (!context)
        return;
    /* A list is no reason to keep one of the owner's sessions. */
    LOCK_SCOPE(&context->lock);
    if (!context->is_used)
        close_session(context, session_discard);
}

json_t *contexts_list(struct sandbox *sandbox, int client)
{
    if (!sandbox->has_tried_javascript)
        try_javascript(sandbox, client);
    LOCK_SCOPE(&sandbox->lock);
    return contexts_describe(sandbox);
}

/* ---- For the sandbox itself ---- */

bool contexts_add_main(struct sandbox *sandbox)
{
    return (sandbox->contexts = context_new(MAIN_CONTEXT, python_language, HOME_FOLDER, true));
}

json_t *contexts_describe(const struct sandbox *sandbox)
{
    json_t *list = json_array();
    for (const struct context *context = sandbox->contexts; context; context = context->next)
        json_array_append_new(list, context_describe(context));
    return list;
}

bool contexts_read(struct sandbox *sandbox, const json_t *descriptions)
{
    for (size_t i = 1; i < json_array_size(descriptions); i++) {
        const json_t *each = json_array_get(descriptions, i);
        const char *id = wire_text(each, "id"), *folder = wire_text(each, "cwd");
        const struct language *language = language_find(wire_text(each, "language"));
        AUTO(context) *context = wire_is_id(id) && folder && language
                                     ? context_new(id, language, folder, wire_asks(each, "default"))
                                     : NULL;
        if (!context)
            return false;
        context_unref(enlist(sandbox, context));
    }
    return true;
}

static bool save(struct context *context, struct refusal *refusal)
{
    if (!context->session || context->language != python_language)
        return true;
    if (!errand_run(context->session, CALL_STOP, ENDLESS_PATIENCE, refusal))
        return false;
    close_session(context, session_stop);
    return true;
}

bool contexts_save(struct sandbox *sandbox, struct refusal *refusal)
{
    for (struct context *context = sandbox->contexts->next; context; context = context->next)
        if (!save(context, refusal))
            return false;
    return save(sandbox->contexts, refusal);
}

void contexts_end(struct sandbox *sandbox, void (*end)(struct session *session))
{
    for (struct context *context = sandbox->contexts; context; context = context->next)
        if (context->session)
            end(context->session);
    for (struct context *context = sandbox->contexts; context; context = context->next)
        close_session(context, end);
}

void contexts_stop(struct sandbox *sandbox)
{
    for (struct context *context = sandbox->contexts; context; context = context->next) {
        if (context->session)
            session_stop(context->session);
        session_unref(TAKE(context->session));
    }
}

void contexts_free(struct sandbox *sandbox)
{
    for (struct context *context; (context = sandbox->contexts); context_unref(context))
        sandbox->contexts = context->next;
}
