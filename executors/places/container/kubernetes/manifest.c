#include "executors/places/container/kubernetes/manifest.h"

#include "executors/model/options.h"
#include "executors/places/container/common/defaults.h"
#include "executors/places/container/common/labels.h"
#include "executors/places/container/kubernetes/api.h"
#include "support/embedded.h"
#include "support/json.h"
#include "support/text.h"

#include <math.h>

#define DEFAULT_MEMORY ((long long)(2 * GIB))
#define DEFAULT_MILLICORES 2000
#define DEFAULT_DISK ((long long)(10 * GIB))
/* What the scheduler sets aside: a session is idle most of the time. */
#define REQUESTED_MEMORY ((long long)(256 * MIB))
#define REQUESTED_MILLICORES 50
#define REQUESTED_DISK ((long long)(64 * MIB))
/* Time to read why a Pod ended, before the cluster removes it. */
#define KEPT_SECONDS 5

/* The "restricted" Pod Security level. A template can override any of it. */
static const char usual_pod[] =
    "{\"metadata\": {\"labels\": {}}, \"spec\": {"
    "\"automountServiceAccountToken\": false, \"enableServiceLinks\": false,"
    "\"terminationGracePeriodSeconds\": 1, \"containers\": [], \"volumes\": [],"
    "\"nodeSelector\": {\"kubernetes.io/os\": \"linux\","
    "                   \"kubernetes.io/arch\": \"" NODE_ARCHITECTURE "\"},"
    "\"securityContext\": {\"runAsNonRoot\": true, \"runAsUser\": 1000, \"runAsGroup\": 1000,"
    "                      \"seccompProfile\": {\"type\": \"RuntimeDefault\"}}}}";
static const char usual_container[] =
    "{\"imagePullPolicy\": \"IfNotPresent\", \"volumeMounts\": [],"
    "\"resources\": {\"limits\": {}, \"requests\": {}},"
    "\"securityContext\": {\"allowPrivilegeEscalation\": false,"
    "                      \"capabilities\": {\"drop\": [\"ALL\"]}}}";
/* In a closed Pod a look-up then fails at once, where it would wait for each server in turn. */
static const char no_name_server[] =
    "{\"dnsPolicy\": \"None\", \"dnsConfig\": {\"nameservers\": [\"127.0.0.1\"]}}";
static const char listener_resources[] =
    "{\"limits\": {\"memory\": \"128Mi\", \"cpu\": \"500m\", \"ephemeral-storage\": \"64Mi\"},"
    "\"requests\": {\"memory\": \"64Mi\", \"cpu\": \"50m\"}}";

static long count_gpus(const cellkeep_options *options)
{
    const char *gpus = cellkeep_options_text(options, CELLKEEP_OPTION_GPUS);
    char *rest = "";
    long count = gpus ? strtol(gpus, &rest, 10) : 0;
    return gpus && (count < 1 || *rest) ? -1 : count;
}

cellkeep_status manifest_check_options(const cellkeep_options *options, cellkeep_error **error)
{
    const char *image = cellkeep_options_text(options, CELLKEEP_OPTION_IMAGE);
    TRY(image ? image_check_name(image, error) : CELLKEEP_OK);
    if (count_gpus(options) < 0)
        return fail(error, CELLKEEP_INVALID, "on Kubernetes, gpus is a count, not '%s'",
                    cellkeep_options_text(options, CELLKEEP_OPTION_GPUS));
    return CELLKEEP_OK;
}

/* Objects are merged, and a null in the template, which the cluster reads as unset, stays. */
static json_t *merge(const char *usual, json_t *given)
{
    json_t *merged = json_loads(usual, 0, NULL);
    if (given && json_object_update_recursive(merged, given) < 0)
        json_decref(TAKE(merged));
    return merged;
}

/* That of the name "cellkeep", else the first. */
static bool take_container(struct manifest *manifest)
{
    json_t *containers = api_field(manifest->pod, "spec.containers");
    size_t index = json_array_size(containers);
    if (!index)
        json_array_append_new(containers, json_object());
    while (index &&
           !text_equals(api_text(json_array_get(containers, --index), "name"), CONTAINER_NAME))
        continue;
    manifest->container = merge(usual_container, json_array_get(containers, index));
    return json_array_set_new(containers, index, manifest->container) == 0 &&
           json_object_set_new(manifest->container, "name", json_string(CONTAINER_NAME)) == 0;
}

static json_t *quantity(const char *resource, long long amount)
{
    if (text_equals(resource, "cpu"))
        return json_sprintf("%lldm", amount);
    return amount % MIB ? json_sprintf("%lld", amount) : json_sprintf("%lldMi", amount >> 20);
}

/* An option comes before the template, and that before the default. Returns the limit if it set
 * one. */
static long long set_limit(json_t *container, const char *resource, bool is_asked_for,
                           long long limit, long long request)
{
    json_t *limits = api_field(container, "resources.limits");
    json_t *requests = api_field(container, "resources.requests");
    bool has_request = json_object_get(requests, resource);
    if (!is_asked_for && (has_request || json_object_get(limits, resource)))
        return 0;
    if (limit)
        json_object_set_new(limits, resource, quantity(resource, limit));
    else
        json_object_del(limits, resource);
    if (!has_request)
        json_object_set_new(requests, resource,
                            quantity(resource, limit && limit < request ? limit : request));
    return limit;
}

static void set_limits(struct manifest *manifest, const cellkeep_options *options)
{
    json_t *container = manifest->container;
    bool has_memory = cellkeep_options_is_set(options, CELLKEEP_OPTION_MEMORY);
    bool has_cpus = cellkeep_options_is_set(options, CELLKEEP_OPTION_CPUS);
    long long memory = (long long)cellkeep_options_number(options, CELLKEEP_OPTION_MEMORY);
    long long millicores =
        (long long)ceil(1000 * cellkeep_options_number(options, CELLKEEP_OPTION_CPUS));
    manifest->memory_limit = set_limit(container, "memory", has_memory,
                                       has_memory ? memory : DEFAULT_MEMORY, REQUESTED_MEMORY);
    set_limit(container, "cpu", has_cpus, has_cpus ? millicores : DEFAULT_MILLICORES,
              REQUESTED_MILLICORES);
    bool has_disk = cellkeep_options_is_set(options, CELLKEEP_OPTION_DISK);
    long long disk = (long long)cellkeep_options_number(options, CELLKEEP_OPTION_DISK);
    set_limit(container, "ephemeral-storage", has_disk, has_disk ? disk : DEFAULT_DISK,
              REQUESTED_DISK);
    long gpus = count_gpus(options);
    if (gpus)
        set_limit(container, "nvidia.com/gpu", true, gpus, gpus);
}

/* False if the template mounts something there already. */
static bool add_folder(const struct manifest *manifest, const char *name, const char *path)
{
    json_t *mounts = json_object_get(manifest->container, "volumeMounts");
    if (api_find(mounts, "mountPath", path))
        return false;
    json_array_append_new(mounts, json_pack("{ss ss}", "name", name, "mountPath", path));
    json_array_append_new(api_field(manifest->pod, "spec.volumes"),
                          json_pack("{ss s{}}", "name", name, "emptyDir"));
    return true;
}

static cellkeep_status set_image(json_t *container, const cellkeep_options *options,
                                 cellkeep_error **error)
{
    const char *image = cellkeep_options_text(options, CELLKEEP_OPTION_IMAGE);
    if (!image && *api_text(container, "image"))
        return CELLKEEP_OK;
    if (!image && !options_are_command(options))
        return fail(error, CELLKEEP_INVALID,
                    "a kernel on Kubernetes needs --image: one with Python and ipykernel that the "
                    "cluster has or can pull");
    return json_object_set_new(container, "image", json_string(image ? image : BASE_IMAGE)) < 0
               ? fail_memory(error)
               : CELLKEEP_OK;
}

cellkeep_status manifest_make(struct manifest *manifest, const cellkeep_options *options,
                              json_t *template, cellkeep_error **error)
{
    json_auto_t *given = template;
    if (given && !text_equals(api_text(given, "kind"), "Pod"))
        return fail(error, CELLKEEP_INVALID, "the Pod template describes a %.100s, not a Pod",
                    api_text(given, "kind"));
    manifest->pod = merge(usual_pod, given);
    if (!take_container(manifest) || !json_is_array(api_field(manifest->pod, "spec.volumes")) ||
        !json_is_object(api_field(manifest->pod, "metadata.labels")))
        return fail(error, CELLKEEP_INVALID,
                    "in the Pod template, containers and volumes must be lists, and labels a map");
    const char *architecture = json_text_or(api_field(manifest->pod, "spec.nodeSelector"),
                                            "kubernetes.io/arch", NODE_ARCHITECTURE);
    if (!text_equals(architecture, NODE_ARCHITECTURE))
        return fail(error, CELLKEEP_UNSUPPORTED,
                    "the Pod template asks for a node with the processor type %.100s, and "
                    "" OTHER_PROCESSOR,
                    architecture);
    TRY(set_image(manifest->container, options, error));
    set_limits(manifest, options);
    manifest->has_work_dir_mounted =
        !add_folder(manifest, "cellkeep-work", container_work_dir(options));
    add_folder(manifest, "cellkeep-run", INNER_RUN_DIR);
    add_folder(manifest, "cellkeep-own", INNER_OWN_DIR);
    manifest->waits_for_node = text_equals(
        json_text_or(api_field(manifest->pod, "metadata.annotations"), WAIT_ANNOTATION, ""),
        "true");
    if (json_object_set_new(api_field(manifest->pod, "metadata.labels"), MANAGER_LABEL,
                            json_string("cellkeep")))
        return fail_memory(error);
    if (!container_is_offline(options))
        return manifest_set_network(manifest, NETWORK_OPEN, error);
    json_auto_t *names = json_loads(no_name_server, 0, NULL);
    if (json_object_update_missing(json_object_get(manifest->pod, "spec"), names))
        return fail_memory(error);
    return manifest_set_network(manifest, NETWORK_CLOSED, error);
}

cellkeep_status manifest_set_network(struct manifest *manifest, const char *network,
                                     cellkeep_error **error)
{
    json_t *labels = api_field(manifest->pod, "metadata.labels");
    return json_object_set_new(labels, NETWORK_LABEL, json_string(network)) ? fail_memory(error)
                                                                            : CELLKEEP_OK;
}

/* Two Pods may not be able to share a claim. */
static void replace_claims(json_t *volumes)
{
    size_t index;
    json_t *volume;
    json_array_foreach(volumes, index, volume)
        if (json_object_del(volume, "persistentVolumeClaim") == 0 ||
            json_object_del(volume, "ephemeral") == 0)
            json_object_set_new(volume, "emptyDir", json_object());
}

cellkeep_status manifest_make_listener(struct manifest *manifest, const struct manifest *model,
                                       const char *node, cellkeep_error **error)
{
    manifest->pod = json_deep_copy(model->pod);
    manifest->waits_for_node = model->waits_for_node;
    json_t *spec = json_object_get(manifest->pod, "spec");
    json_auto_t *container = json_deep_copy(model->container);
    manifest->container = container;
    static const char *const unwanted[] = {"initContainers", "resources", "resourceClaims",
                                           "topologySpreadConstraints"};
    for (size_t i = 0; i < COUNT(unwanted); i++)
        json_object_del(spec, unwanted[i]);
    static const char *const not_for_listener[] = {
        "ports", "lifecycle", "livenessProbe", "readinessProbe", "startupProbe", "volumeDevices"};
    for (size_t i = 0; i < COUNT(not_for_listener); i++)
        json_object_del(container, not_for_listener[i]);
    replace_claims(json_object_get(spec, "volumes"));
    json_t *affinity =
        json_pack("{s{s[{si s{s[{ss ss s[s]}]}}]}}", "nodeAffinity",
                  "preferredDuringSchedulingIgnoredDuringExecution", "weight", 100, "preference",
                  "matchFields", "key", "metadata.name", "operator", "In", "values", node);
    if (json_object_update_new(spec, json_pack("{s[O] so si}", "containers", container, "affinity",
                                               affinity, "terminationGracePeriodSeconds", 0)) ||
        json_object_set_new(container, "resources", json_loads(listener_resources, 0, NULL)))
        return fail_memory(error);
    return CELLKEEP_OK;
}

json_t *manifest_command(const char *python, const char *script, const char *first,
                         const char *second)
{
    return json_pack("[ssssss*]", python, "-IS", "-c", embedded_find(script)->data, first, second);
}

json_t *manifest_job(const struct manifest *manifest, const char *name, const char *client,
                     json_t *command)
{
    json_t *spec = json_object_get(manifest->pod, "spec");
    json_t *pod_labels = api_field(manifest->pod, "metadata.labels");
    json_auto_t *labels =
        json_pack("{ss ss ss}", MANAGER_LABEL, "cellkeep", JOB_LABEL, name, CLIENT_LABEL, client);
    json_object_del(manifest->container, "args");
    if (json_object_update(pod_labels, labels) ||
        json_object_set_new(spec, "restartPolicy", json_string("Never")) ||
        json_object_set(manifest->container, "command", command))
        return NULL;
    json_t *metadata = json_pack("{ss sO so}", "name", name, "labels", labels, "annotations",
                                 labels_make(name, NULL, false));
    json_t *template = json_pack("{s{sO sO*} sO}", "metadata", "labels", pod_labels, "annotations",
                                 api_field(manifest->pod, "metadata.annotations"), "spec", spec);
    return json_pack("{so s{si si si so}}", "metadata", metadata, "spec", "backoffLimit", 0,
                     "ttlSecondsAfterFinished", KEPT_SECONDS, "activeDeadlineSeconds",
                     UNCLAIMED_SECONDS, "template", template);
}
