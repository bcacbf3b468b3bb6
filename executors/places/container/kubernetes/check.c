/* What `doctor` asks of a cluster: is there access, and has anything been left behind? */
#include "executors/places/container/common/labels.h"
#include "executors/places/container/kubernetes/api.h"
#include "executors/places/container/kubernetes/manifest.h"
#include "support/json.h"
#include "support/text.h"

/* As in packaging/kubernetes/role.yaml. */
static const struct permission {
    const char *verb, *group, *resource, *subresource;
} permissions[] = {
    {"create", "batch", "jobs", ""},
    {"patch", "batch", "jobs", ""},
    {"list", "batch", "jobs", ""},
    {"delete", "batch", "jobs", ""},
    {"deletecollection", "batch", "jobs", ""},
    {"list", "", "pods", ""},
    {"watch", "", "pods", ""},
    {"patch", "", "pods", ""},
    {"get", "", "pods", "exec"},
    {"create", "", "pods", "exec"},
    {"list", "", "events", ""},
    {"list", "networking.k8s.io", "networkpolicies", ""},
    {"create", "networking.k8s.io", "networkpolicies", ""},
};

static cellkeep_status find_missing(struct cluster *cluster, json_t *missing,
                                    cellkeep_error **error)
{
    for (const struct permission *it = permissions; it < permissions + COUNT(permissions); it++) {
        json_auto_t *review =
            json_pack("{s{s{ss ss ss ss ss}}}", "spec", "resourceAttributes", "namespace",
                      cluster->namespace, "verb", it->verb, "group", it->group, "resource",
                      it->resource, "subresource", it->subresource);
        AUTO_CALL call = {"POST", "ask the cluster what is allowed", review};
        TRY(api_call(cluster, &call, error,
                     "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"));
        if (!json_is_true(api_field(call.answer, "status.allowed")))
            json_array_append_new(missing,
                                  json_sprintf("%s %s%s%s", it->verb, it->resource,
                                               *it->subresource ? "/" : "", it->subresource));
    }
    return CELLKEEP_OK;
}

/* Why a Job is of no use to anyone, or NULL. */
static const char *leftover_state(const json_t *job)
{
    if (api_field(job, "status.succeeded") || api_field(job, "status.failed"))
        return "ended";
    return labels_owner_is_gone(api_field(job, "metadata.annotations")) ? "its owner is gone"
                                                                        : NULL;
}

static cellkeep_status find_leftovers(struct cluster *cluster, bool clear, json_t *leftovers,
                                      cellkeep_error **error)
{
    AUTO_CALL list = {"GET", "list Jobs"};
    TRY(api_call(cluster, &list, error, JOBS "?labelSelector=" CLIENT_LABEL, cluster->namespace));
    size_t index;
    json_t *job;
    json_array_foreach(json_object_get(list.answer, "items"), index, job) {
        const char *name = api_text(job, "metadata.name"), *state = leftover_state(job);
        if (!state)
            continue;
        AUTO_CALL removal = {"DELETE", "remove a leftover Job"};
        cellkeep_error *failure = NULL;
        if (clear && api_call(cluster, &removal, &failure, JOBS "/%s?propagationPolicy=Background",
                              cluster->namespace, name)) {
            /* It may have been on its way out already. */
            if (removal.status != 404)
                return fail_with(error, &failure);
            cellkeep_error_free(failure);
        }
        json_array_append_new(leftovers, json_pack("{ss ss}", "name", name, "state", state));
    }
    return CELLKEEP_OK;
}

static cellkeep_status check(struct cluster *cluster, bool clear, char **text,
                             cellkeep_error **error)
{
    AUTO_CALL version = {"GET", "ask the cluster for its version"};
    TRY(api_call(cluster, &version, error, "/version"));
    json_auto_t *missing = json_array(), *leftovers = json_array();
    TRY(find_missing(cluster, missing, error));
    if (!json_array_size(missing))
        TRY(find_leftovers(cluster, clear, leftovers, error));
    json_auto_t *report = json_pack("{ss ss ss sO sO}", "server", cluster->server, "version",
                                    api_text(version.answer, "gitVersion"), "namespace",
                                    cluster->namespace, "missing", missing, "leftovers", leftovers);
    return (*text = json_to_text(report)) ? CELLKEEP_OK : fail_memory(error);
}

char *cellkeep_kubernetes_check(const cellkeep_options *options, bool clear, cellkeep_error **error)
{
    struct cluster *cluster = cluster_acquire(options, error);
    char *text = NULL;
    if (cluster)
        check(cluster, clear, &text, error);
    cluster_release(cluster);
    return text;
}
