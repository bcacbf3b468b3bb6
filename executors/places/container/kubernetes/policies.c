#include "executors/places/container/kubernetes/policies.h"

#include "executors/places/container/kubernetes/api.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

#define POLICIES "/apis/networking.k8s.io/v1/namespaces/%s/networkpolicies"
#define CLOSING_POLICY "cellkeep"
#define CHECKING_POLICY "cellkeep-check"

static json_t *describe_closing(void)
{
    return json_pack("{s{ss} s{s{s{ss} s[{ss ss s[s]}]} s[ss]}}", "metadata", "name",
                     CLOSING_POLICY, "spec", "podSelector", "matchLabels", MANAGER_LABEL,
                     "cellkeep", "matchExpressions", "key", NETWORK_LABEL, "operator", "NotIn",
                     "values", NETWORK_OPEN, "policyTypes", "Ingress", "Egress");
}

/* The listener takes calls from a closed Pod too, so only that Pod's own closing can stop one. */
static json_t *describe_checking(void)
{
    json_auto_t *checking = json_pack("{s{ss}}", "matchLabels", NETWORK_LABEL, NETWORK_CHECKING);
    json_auto_t *ours = json_pack("{s{ss}}", "matchLabels", MANAGER_LABEL, "cellkeep");
    return json_pack("{s{ss} s{sO s[ss] s[{s[{sO}]}] s[{s[{sO}]}]}}", "metadata", "name",
                     CHECKING_POLICY, "spec", "podSelector", checking, "policyTypes", "Ingress",
                     "Egress", "ingress", "from", "podSelector", ours, "egress", "to",
                     "podSelector", checking);
}

static bool has_text(const json_t *array, const char *text)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (text_equals(json_string_value(json_array_get(array, i)), text))
            return true;
    return false;
}

static bool meets(const json_t *labels, const json_t *expression)
{
    const char *test = api_text(expression, "operator");
    const char *value = json_text_or(labels, api_text(expression, "key"), NULL);
    bool is_listed = has_text(json_object_get(expression, "values"), value);
    if (text_equals(test, "In") || text_equals(test, "NotIn"))
        return is_listed == text_equals(test, "In");
    return (value != NULL) == text_equals(test, "Exists");
}

static bool governs_egress(const json_t *policy, const json_t *labels)
{
    const json_t *expressions = api_field(policy, "spec.podSelector.matchExpressions");
    const char *key;
    json_t *value;
    json_object_foreach(api_field(policy, "spec.podSelector.matchLabels"), key, value)
        if (!json_equal(value, json_object_get(labels, key)))
            return false;
    for (size_t i = 0; i < json_array_size(expressions); i++)
        if (!meets(labels, json_array_get(expressions, i)))
            return false;
    return has_text(api_field(policy, "spec.policyTypes"), "Egress");
}

static cellkeep_status list(const struct pod *pod, json_t **policies, cellkeep_error **error)
{
    AUTO_CALL call = {"GET", "list NetworkPolicies", .abandoned = pod->abandoned};
    TRY(api_call(pod->cluster, &call, error, POLICIES, pod->cluster->namespace));
    json_decref(*policies);
    *policies = json_incref(json_object_get(call.answer, "items"));
    return CELLKEEP_OK;
}

/* Takes over `wanted`. */
static cellkeep_status make_if_absent(const struct pod *pod, json_t **policies, json_t *wanted,
                                      cellkeep_error **error)
{
    json_auto_t *policy = wanted;
    if (api_find(*policies, "metadata.name", api_text(policy, "metadata.name")))
        return CELLKEEP_OK;
    AUTO_CALL call = {"POST", "create a NetworkPolicy", policy, .abandoned = pod->abandoned};
    AUTO(cellkeep_error) *failure = NULL;
    /* Another client may have been quicker. */
    if (api_call(pod->cluster, &call, &failure, POLICIES, pod->cluster->namespace) &&
        call.status != 409)
        return fail_with(error, &failure);
    return list(pod, policies, error);
}

cellkeep_status policies_arrange(const struct pod *pod, char **uid, cellkeep_error **error)
{
    json_auto_t *policies = NULL;
    TRY(list(pod, &policies, error));
    TRY(make_if_absent(pod, &policies, describe_closing(), error));
    TRY(make_if_absent(pod, &policies, describe_checking(), error));
    const json_t *labels = api_field(pod->manifest.pod, "metadata.labels");
    const json_t *closing = api_find(policies, "metadata.name", CLOSING_POLICY);
    if (!governs_egress(closing, labels))
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "the NetworkPolicy " CLOSING_POLICY " in the namespace %s does not close "
                    "cellkeep's Pods; delete it, and cellkeep makes it anew",
                    pod->cluster->namespace);
    /* Policies add up, and a listener of ours would not show what another one allows. */
    size_t index;
    const json_t *policy;
    json_array_foreach(policies, index, policy)
        if (governs_egress(policy, labels) && json_array_size(api_field(policy, "spec.egress")))
            return fail(error, CELLKEEP_UNAVAILABLE,
                        "the NetworkPolicy %.300s in the namespace %s would let code out of the "
                        "Pod; have it leave out Pods with the label " NETWORK_LABEL
                        "=" NETWORK_CLOSED ", or " HOW_TO_OPEN,
                        api_text(policy, "metadata.name"), pod->cluster->namespace);
    return (*uid = strdup(api_text(closing, "metadata.uid"))) ? CELLKEEP_OK : fail_memory(error);
}
