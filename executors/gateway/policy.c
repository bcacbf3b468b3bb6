#include "executors/gateway/policy.h"

#include "executors/gateway/authorities.h"
#include "executors/model/options.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <strings.h>

static cellkeep_status read_list(struct policy *policy, const cellkeep_options *options,
                                 cellkeep_error **error)
{
    const json_t *entries = options_list(options, CELLKEEP_OPTION_ALLOW_HOST);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const char *entry = json_string_value(json_array_get(entries, i));
        if (strcasecmp(entry, PYPI) == 0)
            policy->allows_index = true;
        else
            TRY(rules_add(&policy->rules, entry, error));
    }
    return CELLKEEP_OK;
}

cellkeep_status policy_check(const cellkeep_options *options, cellkeep_error **error)
{
    const char *network = cellkeep_options_text(options, CELLKEEP_OPTION_NETWORK);
    if (cellkeep_options_is_set(options, CELLKEEP_OPTION_ALLOW_HOST) && network &&
        !text_equals(network, "none"))
        return fail(error, CELLKEEP_INVALID,
                    "--allow-host does not go with --network %s, through which code would reach "
                    "other hosts too; give one of the two",
                    network);
    CLEANUP(policy_free) struct policy trial = {0};
    return read_list(&trial, options, error);
}

cellkeep_status policy_read(struct policy *policy, const cellkeep_options *options,
                            const json_t *given, const char *work_dir, cellkeep_error **error)
{
    *policy = (struct policy){.authorities = BUFFER(32 * MIB)};
    TRY(read_list(policy, options, error));
    if (policy->allows_index) {
        TRY(index_read(&policy->index, given, work_dir, error));
        TRY(index_allow(&policy->index, &policy->rules, error));
    }
    const json_t *pip = policy->index.pip;
    if (!callers_proxy_read(&policy->proxy, json_text_or(pip, "proxy", NULL)))
        return fail_memory(error);
    const char *cert = json_text_or(pip, "cert", NULL), *home = path_from_env("HOME");
    AUTO_FREE char *at_home =
        cert && home && text_starts(cert, "~/") ? text_format("%s%s", home, cert + 1) : NULL;
    return authorities_gather(&policy->authorities, at_home ? at_home : cert, error);
}

void policy_free(struct policy *policy)
{
    rules_free(&policy->rules);
    callers_proxy_free(&policy->proxy);
    buffer_free(&policy->authorities);
    index_free(&policy->index);
}
