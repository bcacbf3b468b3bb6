#include "executors/gateway/authorities.h"
#include "executors/gateway/gateway.h"
#include "executors/model/options.h"
#include "executors/model/secrets.h"
#include "executors/places/environment.h"
#include "executors/places/internal.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>

#define AUTHORITIES_FILE "certificates.pem"
#define OWN_LOOPBACK "localhost,127.0.0.1,0.0.0.0,::1"
/* Only a look-up that hangs takes longer, and that cannot be cut short. */
#define CLOSING_PATIENCE (500 * MILLISECOND)
#define MAX_LISTED 8

static bool is_asked_for(const struct place *place)
{
    return cellkeep_options_is_set(place->link.options, CELLKEEP_OPTION_ALLOW_HOST);
}

static bool is_set_by_user(const struct place *place, const char *name)
{
    json_auto_t *named = variables_named(place->link.options);
    return json_object_get(named, name);
}

static void tell_user(struct place *place, const char *line)
{
    events_add(place->link.events, CELLKEEP_EVENT_PROGRESS, line, strlen(line));
}

static void add_proxy_variables(json_t *variables, const struct gateway *gateway)
{
    static const char *const names[] = {"HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy"};
    int port = gateway_proxy_port(gateway);
    for (size_t i = 0; i < COUNT(names); i++)
        json_add_raw(variables, "%s=http://127.0.0.1:%d", names[i], port);
    /* A sandbox has the machine's pip.conf, whose proxy pip would prefer. */
    if (json_object_get(gateway_policy(gateway)->index.pip, "proxy"))
        json_add_raw(variables, "PIP_PROXY=http://127.0.0.1:%d", port);
    json_add_raw(variables, "NO_PROXY=" OWN_LOOPBACK);
    json_add_raw(variables, "no_proxy=" OWN_LOOPBACK);
    json_add_raw(variables, "ALL_PROXY");
    json_add_raw(variables, "all_proxy");
    json_add_raw(variables, "NODE_USE_ENV_PROXY=1");
}

static void pass_on_index(struct place *place, const struct index *index)
{
    json_t *variables = place->network.variables;
    if (!index_add_variables(index, place->env, variables))
        tell_user(place, "Code gets your Python index without the credentials in its URL; "
                         "--env PIP_INDEX_URL=URL passes them too");
    if (index->ignored_file) {
        AUTO_FREE char *line = text_format("Leaving out %s: code can write to the work directory, "
                                           "and so could name any index there",
                                           index->ignored_file);
        tell_user(place, line ? line : index->ignored_file);
    }
    /* A closed place spares pip its retries, which are now of use. */
    if (!is_set_by_user(place, "PIP_RETRIES"))
        json_add_raw(variables, "PIP_RETRIES");
}

static void pass_on_authorities(struct place *place, const struct buffer *authorities)
{
    static const char *const names[] = {CERTIFICATE_VARIABLES};
    for (size_t i = 0; i < COUNT(names); i++)
        if (!is_set_by_user(place, names[i]))
            json_add_raw(place->network.variables, "%s=%s/" AUTHORITIES_FILE, names[i],
                         place_folder(place, RUN_FOLDER));
    workspace_begin_files(place->workspace);
    workspace_put_file(place->workspace, RUN_FOLDER, AUTHORITIES_FILE, FILE_PLAIN,
                       authorities->data, authorities->size);
    place->network.is_putting_file = true;
}

static cellkeep_status open_gateway(struct place *place, cellkeep_error **error)
{
    struct network *network = &place->network;
    /* Not the place's, which has its image's variables too. */
    json_auto_t *given = environment_for_code(place->link.options);
    if (!(network->gateway = gateway_new(&place->link, given, error)))
        return CELLKEEP_UNAVAILABLE;
    if (!(network->variables = json_array()))
        return fail_memory(error);
    const struct policy *policy = gateway_policy(network->gateway);
    add_proxy_variables(network->variables, network->gateway);
    if (policy->allows_index)
        pass_on_index(place, &policy->index);
    if (policy->authorities.size)
        pass_on_authorities(place, &policy->authorities);
    if (place->link.traits.network_warning)
        tell_user(place, place->link.traits.network_warning);
    return CELLKEEP_OK;
}

static cellkeep_status advance_opening(struct place *place, cellkeep_error **error)
{
    struct network *network = &place->network;
    if (!network->gateway)
        TRY(open_gateway(place, error));
    int failure;
    if (!network->is_putting_file || !workspace_has_put_files(place->workspace, &failure))
        return CELLKEEP_OK;
    network->is_putting_file = false;
    errno = failure;
    return failure ? fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot write " AUTHORITIES_FILE)
                   : CELLKEEP_OK;
}

static void tell_of_proxy(struct place *place)
{
    AUTO_BUFFER line = BUFFER(MIB);
    if (!place->link.traits.is_offline)
        environment_tell_withheld(place->link.options, &line);
    if (line.size)
        tell_user(place, line.data);
}

bool network_open(struct place *place)
{
    if (!is_asked_for(place)) {
        tell_of_proxy(place);
        return true;
    }
    if (advance_opening(place, &place->link.error) == CELLKEEP_OK)
        return !place->network.is_putting_file;
    place_give_up(place);
    return false;
}

void network_check_ports(struct place *place)
{
    struct stream *stream = &place->link.stream;
    if (!stream->refused_port || !stream_is_open(stream))
        return;
    errno = stream->port_failure;
    fail_errno(&place->link.error, CELLKEEP_UNAVAILABLE,
               "--allow-host cannot listen at 127.0.0.1:%d in the %s", stream->refused_port,
               place->link.traits.started_thing);
    place_give_up(place);
}

void network_inherit(struct place *place, const struct place *source)
{
    struct gateway *gateway = source->network.gateway;
    if (gateway)
        place->network =
            (struct network){gateway_share(gateway), json_deep_copy(source->network.variables),
                             .is_inherited = true};
}

void network_let_go(struct place *place)
{
    struct network *network = &place->network;
    struct gateway *gateway = network->gateway;
    if (!gateway)
        return;
    json_decref(network->variables);
    if (network->closing)
        gateway_await(network->closing, place->link.loop, 0);
    gateway_free(network->closing);
    *network = (struct network){.closing_deadline = clock_now() + CLOSING_PATIENCE};
    if (gateway_release(gateway))
        network->closing = gateway;
    else
        gateway_free(gateway);
}

bool network_has_closed(struct place *place)
{
    struct network *network = &place->network;
    if (network->closing &&
        gateway_await(network->closing, place->link.loop, network->closing_deadline))
        gateway_free(TAKE(network->closing));
    return !network->closing;
}

static void tell_of_list(const struct place *place, struct buffer *note)
{
    const json_t *entries = options_list(place->link.options, CELLKEEP_OPTION_ALLOW_HOST);
    size_t count = json_array_size(entries);
    buffer_add(note, " Code reaches only the hosts of --allow-host (");
    for (size_t i = 0; i < count && i < MAX_LISTED; i++)
        buffer_printf(note, "%s%s", i ? ", " : "", json_string_value(json_array_get(entries, i)));
    buffer_printf(note, "%s), and only through the proxy in HTTPS_PROXY.",
                  count > MAX_LISTED ? " and more" : "");
}

void place_tell_of_network(struct place *place, int64_t began_at, bool seems_cut_off,
                           struct buffer *note)
{
    struct network *network = &place->network;
    size_t size = note->size;
    if (network->gateway)
        refusals_tell(gateway_refusals(network->gateway), &network->refusals_told,
                      gateway_is_shared(network->gateway) ? began_at : 0, note);
    if (note->size > size || !seems_cut_off)
        return;
    if (is_asked_for(place))
        tell_of_list(place, note);
    else if (place->link.traits.is_offline && place->link.traits.is_bare_host)
        buffer_add(note, " An isolated fork of a session on the host has no network.");
    else if (place->link.traits.is_offline)
        buffer_printf(note,
                      " The %s has no network; --allow-host NAME allows one host, and "
                      "--allow-host pypi allows pip%s.",
                      place->link.traits.has_our_programs ? "sandbox" : "container",
                      place->link.traits.has_our_programs ? "" : "; --network bridge allows all");
}
