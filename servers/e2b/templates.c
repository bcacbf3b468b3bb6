#include "servers/e2b/templates.h"

#include "servers/e2b/e2b.h"
#include "servers/e2b/languages.h"
#include "servers/e2b/wire.h"
#include "servers/http/microhttpd.h"
#include "support/embedded.h"
#include "support/handles.h"
#include "support/lock.h"
#include "support/text.h"
#include "support/waiting.h"

/* What the two SDKs ask for when a program names none. */
#define USUAL_NAMES "base code-interpreter-v1"
#define LOOK_INTERVAL (100 * MILLISECOND)

struct sandbox_template {
    struct templates *all;
    /* In the file; NULL for the server's own options. */
    const json_t *changes;
    cellkeep_options *options;
    /* Made for the first sandbox, so that a server which only speaks MCP pays nothing. */
    cellkeep_pool *pool;
    struct sandbox_template *next;
};

static const struct e2b *e2b_of(const struct templates *templates)
{
    return (const struct e2b *)templates->owner->owners->settings->protocol;
}

/* It comes first, and leaves no name among the session's variables. */
static cellkeep_status add_preload(cellkeep_options *options, cellkeep_error **error)
{
    json_auto_t *source = json_string(embedded_find("e2b/in_kernel.py")->data);
    AUTO_FREE char *literal = json_to_text(source);
    const char *given = cellkeep_options_text(options, CELLKEEP_OPTION_PRELOAD);
    AUTO_FREE char *code =
        literal ? text_format("exec(compile(%s, '<cellkeep_kernel/e2b.py>', 'exec'), "
                              "vars(__import__('sys').modules.setdefault('_cellkeep_e2b', "
                              "__import__('types').ModuleType('_cellkeep_e2b'))))\n%s",
                              literal, given ? given : "")
                : NULL;
    return code ? cellkeep_options_set_text(options, CELLKEEP_OPTION_PRELOAD, code, error)
                : fail_memory(error);
}

/* A sandbox has a Python kernel and a folder of its own, whatever other sessions have. */
static cellkeep_status fit_to_sandboxes(cellkeep_options *options, const json_t *changes,
                                        cellkeep_error **error)
{
    static const cellkeep_option left_out[] = {
        CELLKEEP_OPTION_EXECUTOR, CELLKEEP_OPTION_KERNEL,     CELLKEEP_OPTION_WORK_DIR,
        CELLKEEP_OPTION_BIND_DIR, CELLKEEP_OPTION_OUTPUT_DIR, CELLKEEP_OPTION_UNDO_DIR};
    for (size_t i = 0; i < COUNT(left_out); i++)
        TRY(cellkeep_options_set_text(options, left_out[i], NULL, error));
    TRY(cellkeep_options_set_flag(options, CELLKEEP_OPTION_UNDO_FILES, false, error));
    if (cellkeep_options_place_is(options, CELLKEEP_PLACE_CLOSED)) {
        TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_INNER_WORK_DIR, HOME_FOLDER, error));
        TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_ENV, "HOME=" HOME_FOLDER, error));
    }
    if (cellkeep_options_flag(options, CELLKEEP_OPTION_SANDBOX))
        TRY(languages_allow_kernels(options, error));
    TRY(templates_apply(options, changes, error));
    return add_preload(options, error);
}

bool templates_have(const struct templates *templates, const char *name)
{
    return json_object_get(e2b_of(templates)->templates, name) || text_among(name, USUAL_NAMES);
}

struct sandbox_template *templates_find(struct templates *templates, const char *name,
                                        struct refusal *refusal)
{
    if (!templates_have(templates, name)) {
        refuse(refusal, MHD_HTTP_NOT_FOUND, "template",
               "template '%.100s' not found; the server's --templates names those that there are",
               name);
        return NULL;
    }
    const json_t *changes = json_object_get(e2b_of(templates)->templates, name);
    LOCK_SCOPE(&templates->lock);
    for (struct sandbox_template *recipe = templates->first; recipe; recipe = recipe->next)
        if (recipe->changes == changes)
            return recipe;
    AUTO(cellkeep_error) *error = NULL;
    AUTO(cellkeep_options) *options =
        cellkeep_options_copy(sessions_settings(templates->owner->sessions)->options);
    AUTO_FREE struct sandbox_template *recipe = malloc(sizeof *recipe);
    if (!options || !recipe) {
        refuse_for_memory(refusal);
        return NULL;
    }
    if (fit_to_sandboxes(options, changes, &error) != CELLKEEP_OK) {
        refuse_for_library(refusal, error);
        return NULL;
    }
    *recipe = (struct sandbox_template){templates, changes, TAKE(options), NULL, templates->first};
    return templates->first = TAKE(recipe);
}

void templates_free(struct templates *templates)
{
    for (struct sandbox_template *recipe; (recipe = templates->first); free(recipe)) {
        templates->first = recipe->next;
        cellkeep_pool_free(recipe->pool);
        cellkeep_options_free(recipe->options);
    }
    pthread_mutex_destroy(&templates->lock);
}

const cellkeep_options *template_options(const struct sandbox_template *recipe)
{
    return recipe->options;
}

/* ---- Starting ---- */

static bool has_network(const cellkeep_options *options)
{
    const char *network = cellkeep_options_text(options, CELLKEEP_OPTION_NETWORK);
    return !cellkeep_options_place_is(options, CELLKEEP_PLACE_CLOSED) ||
           cellkeep_options_is_set(options, CELLKEEP_OPTION_ALLOW_HOST) ||
           (network && !text_equals(network, "none"));
}

static cellkeep_status vary(cellkeep_options *options, struct variation variation,
                            cellkeep_error **error)
{
    if (variation.is_resumed || variation.image)
        TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_RESUME, variation.image, error));
    if (!variation.is_offline)
        return CELLKEEP_OK;
    if (!cellkeep_options_place_is(options, CELLKEEP_PLACE_CLOSED))
        return fail(error, CELLKEEP_UNSUPPORTED,
                    "a sandbox without the internet is not supported on the bare host");
    TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_ALLOW_HOST, NULL, error));
    return cellkeep_options_set_text(options, CELLKEEP_OPTION_NETWORK, NULL, error);
}

static cellkeep_executor *new_executor(const struct sandbox_template *recipe,
                                       struct variation variation, cellkeep_error **error)
{
    AUTO(cellkeep_options) *options = cellkeep_options_copy(recipe->options);
    cellkeep_status status = options ? vary(options, variation, error) : fail_memory(error);
    return status == CELLKEEP_OK ? cellkeep_executor_new(options, error) : NULL;
}

/* NULL if there is none, or if its executors would not do. */
static cellkeep_pool *pool_for(struct sandbox_template *recipe, struct variation variation)
{
    size_t size = sessions_settings(recipe->all->owner->sessions)->pool_size;
    if (!size || variation.is_resumed || variation.image ||
        (variation.is_offline && has_network(recipe->options)))
        return NULL;
    LOCK_SCOPE(&recipe->all->lock);
    if (!recipe->pool)
        recipe->pool = cellkeep_pool_new(recipe->options, size, NULL);
    return recipe->pool;
}

/* A pool's executor costs a tenth of a start, so starts leave it most of the processors. */
static bool take_turn(struct quota *starts, bool has_pool)
{
    return (!has_pool || starts->used < starts->limit / 8) && quota_take(starts, 1);
}

/* Waits for one of the pool's executors, or else for a turn to start one: a crowd of kernels that
 * start at once would all be late. A container's start is mostly waiting, and takes no turn. */
static cellkeep_executor *obtain(struct sandbox_template *recipe, struct variation variation,
                                 struct patience patience, bool *has_turn, cellkeep_error **error)
{
    cellkeep_pool *pool = pool_for(recipe, variation);
    for (;;) {
        AUTO(cellkeep_error) *cause = NULL;
        cellkeep_executor *ready = pool ? cellkeep_pool_take(pool, 0, &cause) : NULL;
        if (ready)
            return ready;
        if (cause && cellkeep_error_status(cause) != CELLKEEP_BUSY) {
            fail_with(error, &cause);
            return NULL;
        }
        if (cellkeep_options_place_is(recipe->options, CELLKEEP_PLACE_CONTAINER) ||
            (*has_turn = take_turn(e2b_of(recipe->all)->starts, pool)))
            return new_executor(recipe, variation, error);
        struct pollfd sources[] = {{patience.client, POLLRDHUP},
                                   {patience.bell, POLLIN},
                                   {pool ? cellkeep_pool_fd(pool) : -1, POLLIN}};
        poll_until(sources, COUNT(sources), pool ? NEVER : clock_now() + LOOK_INTERVAL);
        if (sources[0].revents || sources[1].revents) {
            fail(error, CELLKEEP_CANCELLED, "the start was cancelled");
            return NULL;
        }
    }
}

bool template_start(struct sandbox_template *recipe, struct variation variation,
                    struct session *session, struct patience patience, struct refusal *refusal)
{
    struct errand errand;
    errand_begin(&errand, session, errand_new_call(CALL_HANDLER_ONLY), NULL);
    AUTO(cellkeep_error) *error = NULL;
    bool has_turn = false;
    session_fill(session, obtain(recipe, variation, patience, &has_turn, &error));
    bool has_started = errand_await(&errand, patience, refusal);
    if (has_turn)
        quota_give(e2b_of(recipe->all)->starts, 1);
    return error ? refuse_for_library(refusal, error) : has_started;
}
