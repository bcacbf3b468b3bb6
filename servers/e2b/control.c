/* The requests that make, find and end sandboxes. */
#include "servers/e2b/snapshots.h"

#include "support/text.h"

#include <stdio.h>

/* The SDKs choose features by it. From 0.6.2 on, they would send metadata with files. */
#define ENVD_VERSION "0.5.7"
/* An SDK makes a sandbox's host names from it. None of them can lead anywhere, least of all to
 * E2B's own hosts. */
#define DOMAIN "public-urls-are-not-supported.invalid"
#define MAX_SECONDS (24 * 3600)
#define MAX_FORKS 100
#define MAX_TERMS_SIZE MIB

/* ---- Describing ---- */

static int64_t started_at(const struct sandbox *sandbox)
{
    return json_integer_value(json_object_get(sandbox->terms, "startedAt"));
}

static const char *state_of(const struct sandbox *sandbox)
{
    return sandbox->state == SANDBOX_PAUSED ? "paused" : "running";
}

/* Its limits, or the machine's where it has none. */
static json_t *describe_size(struct sandbox *sandbox)
{
    struct sandbox_template *recipe = templates_find(
        &sandbox->all->templates, wire_text(sandbox->terms, "template"), &(struct refusal){0});
    const cellkeep_options *options = recipe ? template_options(recipe) : NULL;
    double cpus = options ? cellkeep_options_number(options, CELLKEEP_OPTION_CPUS) : 0;
    double memory = options ? cellkeep_options_number(options, CELLKEEP_OPTION_MEMORY) : 0;
    double disk = options ? cellkeep_options_number(options, CELLKEEP_OPTION_DISK) : 0;
    if (cpus <= 0)
        cpus = (double)sysconf(_SC_NPROCESSORS_ONLN);
    if (memory <= 0)
        memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return json_pack("{si sI sI}", "cpuCount", cpus < 1 ? 1 : (int)cpus, "memoryMB",
                     (json_int_t)(memory / MIB), "diskSizeMB",
                     (json_int_t)(disk > 0 ? disk / MIB : 0));
}

static json_t *describe(struct sandbox *sandbox)
{
    const json_t *terms = sandbox->terms;
    double expiry = sandboxes_store(sandbox->all)->expiry;
    bool expires = sandbox->state == SANDBOX_PAUSED && expiry > 0;
    json_t *description =
        json_pack("{ss ss ss ss ss ss ss sO}", "sandboxID", sandbox->id, "templateID",
                  wire_text(terms, "templateID"), "alias", wire_text(terms, "templateID"),
                  "clientID", "cellkeep", "envdVersion", ENVD_VERSION, "domain", DOMAIN, "state",
                  state_of(sandbox), "metadata", json_object_get(terms, "metadata"));
    json_object_update_new(
        description, json_pack("{so so so sn}", "startedAt", wire_write_time(started_at(sandbox)),
                               "endAt", wire_write_time(sandbox->end_at), "expiresAt",
                               expires ? wire_write_time(sandbox->end_at + (int64_t)(expiry * 1000))
                                       : json_null(),
                               "pausedRetentionSeconds"));
    json_object_set_new(description, "lifecycle",
                        json_pack("{ss sb}", "onTimeout",
                                  wire_asks(terms, "autoPause") ? "pause" : "kill", "autoResume",
                                  wire_asks(terms, "autoResume")));
    if (wire_asks(terms, "offline"))
        json_object_set_new(description, "allowInternetAccess", json_false());
    json_object_update_new(description, describe_size(sandbox));
    return description;
}

/* The SDKs send only the second token with their requests on contexts. */
static json_t *describe_with_token(struct sandbox *sandbox)
{
    json_t *description = describe(sandbox), *token = json_object_get(sandbox->terms, "token");
    json_object_set(description, "envdAccessToken", token);
    json_object_set(description, "trafficAccessToken", token);
    return description;
}

bool serve_info(struct request *request)
{
    return request_respond(request, MHD_HTTP_OK, describe_with_token(request->sandbox));
}

/* ---- Listing ---- */

struct filter {
    json_t *metadata;
    char *states, *template_name;
    int64_t started_after;
};

static void filter_free(struct filter *filter)
{
    json_decref(filter->metadata);
    free(filter->states);
    free(filter->template_name);
}

static bool passes(const struct filter *filter, const struct sandbox *sandbox)
{
    const char *name;
    json_t *value;
    json_object_foreach(filter->metadata, name, value) {
        if (!json_equal(value, json_object_get(json_object_get(sandbox->terms, "metadata"), name)))
            return false;
    }
    return started_at(sandbox) >= filter->started_after &&
           (!filter->states || strstr(filter->states, state_of(sandbox))) &&
           (!filter->template_name ||
            text_equals(filter->template_name, wire_text(sandbox->terms, "templateID")));
}

bool serve_list(struct request *request)
{
    AUTO_FREE char *metadata = request_parameter(request, "metadata");
    AUTO_FREE char *after = request_parameter(request, "startedAfter");
    AUTO_FREE char *order = request_parameter(request, "order");
    CLEANUP(filter_free)
    struct filter filter = {wire_read_filter(metadata ? metadata : ""),
                            request_parameter(request, "state"),
                            request_parameter(request, "template")};
    if (!filter.metadata || (after && !wire_read_time(after, &filter.started_after)))
        return request_refuse(request, "the list's filter is malformed");
    AUTO_FREE struct sandbox **list = sandboxes_list(request->all);
    if (!list)
        return refuse_for_memory(request->refusal);
    json_auto_t *items = json_array();
    for (struct sandbox **at = list; *at; at++) {
        AUTO(sandbox) *sandbox = *at;
        if (!text_equals(wire_text(sandbox->terms, "scope"), request->exchange->scope) ||
            !passes(&filter, sandbox))
            continue;
        json_t *cursor = json_sprintf("%020lld%s", (long long)started_at(sandbox), sandbox->id);
        json_array_append_new(items, json_pack("[oo]", cursor, describe(sandbox)));
    }
    return request_respond_page(request, items, text_equals(order, "asc"));
}

/* ---- Creating ---- */

static bool read_whole_number(struct request *request, const char *key, int least, int most,
                              int *number)
{
    const json_t *value = json_object_get(request->body, key);
    double given = *number;
    if ((value && !json_is_null(value) && !json_to_number(value, &given)) || given < least ||
        given > most)
        return request_refuse(request, "the %s must be from %d to %d", key, least, most);
    *number = (int)given;
    return true;
}

static bool read_timeout(struct request *request, int *seconds)
{
    *seconds = USUAL_SECONDS;
    return read_whole_number(request, "timeout", 0, MAX_SECONDS, seconds);
}

/* To pass over any of these would be a false success. */
static bool check_wishes(struct request *request)
{
    static const char *const features[][2] = {
        {"cpuCount", "choosing a sandbox's processors (a template can)"},
        {"memoryMB", "choosing a sandbox's memory (a template can)"},
        {"pausedRetentionSeconds", "choosing how long a paused sandbox is kept"},
        {"iam", "an identity for a sandbox"},
        {"volumeMounts", "mounting a volume"},
    };
    const json_t *body = request->body;
    for (size_t i = 0; i < COUNT(features); i++)
        if (wire_asks(body, features[i][0]))
            return request_refuse_feature(request, features[i][1]);
    if (json_is_object(json_object_get(body, "mcp")))
        return request_refuse_feature(request, "E2B's gateway for MCP");
    if (json_is_false(json_object_get(body, "memory")) ||
        json_is_false(json_object_get(body, "autoPauseMemory")))
        return request_refuse_feature(request, "keeping the files alone");
    const char *name;
    json_t *network = json_object_get(body, "network"), *value;
    json_object_foreach(network, name, value) {
        if (wire_asks(network, name))
            return request_refuse_feature(request,
                                          "setting up a sandbox's network (a template can)");
    }
    return true;
}

static json_t *object_or_empty(const json_t *body, const char *key)
{
    json_t *value = json_object_get(body, key);
    return json_is_object(value) ? json_copy(value) : json_object();
}

/* `snapshot` may be NULL. */
static json_t *make_terms(const struct request *request, const json_t *snapshot)
{
    const json_t *body = request->body, *earlier = json_object_get(snapshot, "terms");
    const char *name = wire_text(body, "templateID");
    json_t *variables = object_or_empty(earlier, "envVars");
    json_object_update(variables, json_object_get(body, "envVars"));
    json_t *terms = json_pack("{ss ss so so ss}", "templateID", name, "template",
                              snapshot ? wire_text(earlier, "template") : name, "metadata",
                              object_or_empty(body, "metadata"), "envVars", variables, "scope",
                              request->exchange->scope);
    json_object_update_new(
        terms, json_pack("{sb sb sb}", "autoPause", wire_asks(body, "autoPause"), "autoResume",
                         wire_asks(json_object_get(body, "autoResume"), "enabled"), "offline",
                         json_is_false(json_object_get(body, "allow_internet_access"))));
    const char *key = exchange_header(request->exchange, "Idempotency-Key");
    if (key)
        json_object_set_new(terms, "key", json_from_bytes(key, strlen(key)));
    return terms;
}

static struct sandbox *create_from_image(struct request *request, json_t *terms, int image,
                                         int seconds, struct refusal *refusal)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", image);
    return sandbox_create(request->all, terms, (struct origin){.image = image < 0 ? NULL : path},
                          seconds, request->client, refusal);
}

bool serve_create(struct request *request)
{
    int seconds;
    const char *name = wire_text(request->body, "templateID");
    if (!name)
        return request_refuse(request, "the request names no template");
    if (!wire_are_variables(json_object_get(request->body, "envVars")))
        return request_refuse(request, VARIABLES_RULE);
    if (request->exchange->body.size > MAX_TERMS_SIZE)
        return request_refuse(request, "a sandbox's metadata and variables take at most 1 MiB");
    if (!read_timeout(request, &seconds) || !check_wishes(request))
        return false;
    json_auto_t *snapshot =
        templates_have(&request->all->templates, name) ? NULL : snapshots_find(request, name);
    AUTO_CLOSE int image = snapshot ? snapshots_open(request, snapshot) : -1;
    if (snapshot && image < 0)
        return refuse_for_errno(request->refusal, "cannot read the snapshot");
    json_auto_t *terms = make_terms(request, snapshot);
    request->sandbox = create_from_image(request, terms, image, seconds, request->refusal);
    return request->sandbox &&
           request_respond(request, MHD_HTTP_CREATED, describe_with_token(request->sandbox));
}

/* An isolated fork where the place allows one, and else a start from `image`, which is saved when
 * it is first needed. */
static json_t *fork_once(struct request *request, json_t *terms, int seconds, int *image)
{
    struct refusal failure = {.status = MHD_HTTP_NOT_IMPLEMENTED};
    AUTO(sandbox) *fork = *image >= 0 ? NULL
                                      : sandbox_create(request->all, terms,
                                                       (struct origin){.source = request->sandbox},
                                                       seconds, request->client, &failure);
    if (!fork && failure.status == MHD_HTTP_NOT_IMPLEMENTED) {
        if (*image < 0)
            *image = snapshots_take_nameless(request, &failure);
        if (*image >= 0)
            fork = create_from_image(request, terms, *image, seconds, &failure);
    }
    return fork ? json_pack("{so}", "sandbox", describe_with_token(fork))
                : json_pack("{s{si so}}", "error", "code", failure.status, "message",
                            json_from_bytes(failure.message, strlen(failure.message)));
}

bool serve_fork(struct request *request)
{
    int seconds, count = 1;
    if (!read_timeout(request, &seconds) ||
        !read_whole_number(request, "count", 1, MAX_FORKS, &count) ||
        !sandbox_enter(request->sandbox, request->refusal))
        return false;
    json_auto_t *terms = json_deep_copy(request->sandbox->terms);
    json_object_del(terms, "key");
    AUTO_CLOSE int image = -1;
    json_t *forks = json_array();
    while (count--)
        json_array_append_new(forks, fork_once(request, terms, seconds, &image));
    sandbox_leave(request->sandbox);
    return request_respond(request, MHD_HTTP_CREATED, forks);
}

/* ---- The rest of a sandbox's life ---- */

bool serve_kill(struct request *request)
{
    return sandbox_kill(request->sandbox) ? request_respond_empty(request)
                                          : refuse_for_absence(request->refusal);
}

bool serve_connect(struct request *request)
{
    int seconds;
    bool was_paused = request->sandbox->state == SANDBOX_PAUSED;
    return read_timeout(request, &seconds) && check_wishes(request) &&
           sandbox_connect(request->sandbox, seconds, request->refusal) &&
           request_respond(request, was_paused ? MHD_HTTP_CREATED : MHD_HTTP_OK,
                           describe_with_token(request->sandbox));
}

bool serve_timeout(struct request *request)
{
    int seconds;
    return read_timeout(request, &seconds) &&
           sandbox_set_timeout(request->sandbox, seconds, request->refusal) &&
           request_respond_empty(request);
}

bool serve_pause(struct request *request)
{
    return check_wishes(request) && sandbox_pause(request->sandbox, request->refusal) &&
           request_respond_empty(request);
}
