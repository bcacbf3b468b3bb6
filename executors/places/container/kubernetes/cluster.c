#include "executors/places/container/kubernetes/cluster.h"

#include "support/files.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/lock.h"
#include "support/text.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/socket.h>

#define ACCOUNT_FOLDER "/var/run/secrets/kubernetes.io/serviceaccount"
#define MAX_NAMESPACE_SIZE 63

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static struct cluster *clusters;

/* All that decides where kubectl goes. A forked process needs a proxy of its own. */
static json_t *make_key(const cellkeep_options *options)
{
    json_t *key = json_pack("{si ss* ss*}", "pid", (int)getpid(), "context",
                            cellkeep_options_text(options, CELLKEEP_OPTION_KUBE_CONTEXT),
                            "namespace", cellkeep_options_text(options, CELLKEEP_OPTION_NAMESPACE));
    static const char *const variables[] = {"KUBECONFIG", "HOME"};
    for (size_t i = 0; i < COUNT(variables); i++)
        json_object_set_new(key, variables[i], json_string_nocheck(getenv(variables[i])));
    return key;
}

static struct cluster *share(const cellkeep_options *options)
{
    json_auto_t *key = make_key(options);
    LOCK_SCOPE(&list_lock);
    struct cluster *cluster = clusters;
    while (cluster && !json_equal(cluster->key, key))
        cluster = cluster->next;
    if (!cluster && key && (cluster = calloc(1, sizeof *cluster))) {
        pthread_mutex_init(&cluster->lock, NULL);
        text_random(cluster->id, sizeof cluster->id);
        cluster->key = TAKE(key);
        cluster->templates = json_object();
        cluster->next = clusters;
        clusters = cluster;
    }
    if (cluster)
        cluster->users++;
    return cluster;
}

struct cluster *cluster_share(struct cluster *cluster)
{
    LOCK_SCOPE(&list_lock);
    cluster->users++;
    return cluster;
}

static void unlist(const struct cluster *cluster)
{
    struct cluster **at = &clusters;
    while (*at && *at != cluster)
        at = &(*at)->next;
    if (*at)
        *at = cluster->next;
}

static bool drop_user(struct cluster *cluster)
{
    LOCK_SCOPE(&list_lock);
    if (--cluster->users == 0)
        unlist(cluster);
    return !cluster->users;
}

void cluster_release(struct cluster *cluster)
{
    if (!cluster || !drop_user(cluster))
        return;
    if (cluster->is_open)
        kubectl_close(&cluster->kubectl);
    pthread_mutex_destroy(&cluster->lock);
    json_decref(cluster->key);
    json_decref(cluster->templates);
    free(cluster->namespace);
    free(cluster->server);
    free(cluster);
}

static json_t *with_context(const struct cluster *cluster, json_t *argv)
{
    const char *context = json_text_or(cluster->key, "context", NULL);
    if (context)
        json_add_raw(argv, "--context=%s", context);
    return argv;
}

static bool is_in_a_pod(void)
{
    return path_from_env("KUBERNETES_SERVICE_HOST") && access(ACCOUNT_FOLDER "/token", R_OK) == 0;
}

/* In kubectl's order. */
static char *choose_namespace(const struct cluster *cluster, const char *of_context)
{
    const char *named = json_text_or(cluster->key, "namespace", of_context);
    if (!named && is_in_a_pod())
        named = path_from_env("POD_NAMESPACE");
    AUTO_BUFFER own = BUFFER(KIB);
    if (!named && is_in_a_pod() && file_read(ACCOUNT_FOLDER "/namespace", &own))
        return strndup(buffer_text(&own), strcspn(buffer_text(&own), "\r\n"));
    return strdup(named ? named : "default");
}

static cellkeep_status read_config(struct cluster *cluster, cellkeep_error **error)
{
    json_auto_t *argv = with_context(
        cluster, json_pack("[sssss]", "kubectl", "config", "view", "--minify", "--output=json"));
    json_auto_t *config = NULL;
    AUTO(cellkeep_error) *failure = NULL;
    const char *server = "the cluster that this runs in", *namespace = NULL;
    /* With no kubeconfig at all, kubectl takes the account of the Pod that it runs in. */
    if (kubectl_run(&cluster->kubectl, argv, "find a cluster in the kubeconfig", &config,
                    &failure) != CELLKEEP_OK &&
        (!is_in_a_pod() || json_object_get(cluster->key, "context")))
        return fail_with(error, &failure);
    json_unpack(config, "{s[{s{ss}}]}", "clusters", "cluster", "server", &server);
    json_unpack(config, "{s[{s{ss}}]}", "contexts", "context", "namespace", &namespace);
    AUTO_FREE char *chosen = choose_namespace(cluster, namespace);
    if (chosen && (strlen(chosen) > MAX_NAMESPACE_SIZE ||
                   chosen[strspn(chosen, "abcdefghijklmnopqrstuvwxyz0123456789-")]))
        return fail(error, CELLKEEP_INVALID,
                    "a namespace has up to %d small letters, digits and -, unlike '%.100s'",
                    MAX_NAMESPACE_SIZE, chosen);
    if (!chosen || !(cluster->server = strdup(server)))
        return fail_memory(error);
    cluster->namespace = TAKE(chosen);
    return CELLKEEP_OK;
}

static cellkeep_status start_proxy(struct cluster *cluster, cellkeep_error **error)
{
    if (!cluster->is_open) {
        cellkeep_status status = kubectl_open(&cluster->kubectl, error);
        if (status != CELLKEEP_OK) {
            kubectl_close(&cluster->kubectl);
            return status;
        }
        cluster->is_open = true;
        cluster->address.sun_family = AF_UNIX;
        snprintf(cluster->address.sun_path, sizeof cluster->address.sun_path, "%s/api",
                 cluster->kubectl.supervisor->folder);
    }
    if (!cluster->namespace)
        TRY(read_config(cluster, error));
    /* By default it refuses to pass an exec on. */
    json_auto_t *argv =
        with_context(cluster, json_pack("[ssss]", "kubectl", "proxy", "--reject-paths=^$",
                                        "--append-server-path"));
    json_add_raw(argv, "--unix-socket=%s", cluster->address.sun_path);
    return kubectl_start_proxy(&cluster->kubectl, argv, error);
}

static cellkeep_status need_proxy(struct cluster *cluster, cellkeep_error **error)
{
    LOCK_SCOPE(&cluster->lock);
    return cluster->is_open && kubectl_has_proxy(&cluster->kubectl) ? CELLKEEP_OK
                                                                    : start_proxy(cluster, error);
}

/* One whose supervisor was killed is left to those who still use it. */
static bool retire_if_lost(struct cluster *cluster)
{
    LOCK_SCOPE(&cluster->lock);
    if (!cluster->is_open)
        return false;
    kubectl_has_proxy(&cluster->kubectl);
    if (stream_is_open(&cluster->kubectl.stream))
        return false;
    pthread_mutex_lock(&list_lock);
    unlist(cluster);
    pthread_mutex_unlock(&list_lock);
    return true;
}

struct cluster *cluster_acquire(const cellkeep_options *options, cellkeep_error **error)
{
    struct cluster *cluster = share(options);
    if (cluster && retire_if_lost(cluster)) {
        cluster_release(cluster);
        cluster = share(options);
    }
    if ((cluster ? need_proxy(cluster, error) : fail_memory(error)) == CELLKEEP_OK)
        return cluster;
    cluster_release(cluster);
    return NULL;
}

cellkeep_status cluster_read_template(struct cluster *cluster, const char *path, json_t **template,
                                      cellkeep_error **error)
{
    AUTO_BUFFER content = BUFFER(MIB);
    if (!file_read(path, &content))
        return fail_errno(error, CELLKEEP_INVALID, "cannot read the Pod template %s", path);
    unsigned char hash[crypto_hash_sha256_BYTES];
    char key[2 * sizeof hash + 1];
    crypto_hash_sha256(hash, (const unsigned char *)buffer_text(&content), content.size);
    sodium_bin2hex(key, sizeof key, hash, sizeof hash);
    LOCK_SCOPE(&cluster->lock);
    json_auto_t *read = json_incref(json_object_get(cluster->templates, key));
    if (!read) {
        /* From a copy: kubectl would take a path with a comma for two, and some for a URL. */
        AUTO_FREE char *copy = text_format("%s/template", cluster->kubectl.supervisor->folder);
        AUTO_FREE char *purpose = text_format("read the Pod template %s", path);
        if (!copy || !purpose)
            return fail_memory(error);
        unlink(copy);
        if (!file_create(AT_FDCWD, copy, 0600, content.data, content.size))
            return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot %s", purpose);
        json_auto_t *argv = json_pack("[ssssss]", "kubectl", "patch", "--local", "--type=merge",
                                      "--patch={}", "--output=json");
        json_add_raw(argv, "--filename=%s", copy);
        TRY(kubectl_run(&cluster->kubectl, argv, purpose, &read, error));
        json_object_set(cluster->templates, key, read);
    }
    return (*template = json_deep_copy(read)) ? CELLKEEP_OK : fail_memory(error);
}

cellkeep_status cluster_arrange_removal(struct cluster *cluster, cellkeep_error **error)
{
    AUTO_BUFFER order = BUFFER(4 * KIB);
    packet_add_number(&order, sizeof cluster->address);
    buffer_append(&order, &cluster->address, sizeof cluster->address);
    buffer_printf(&order,
                  "DELETE /apis/batch/v1/namespaces/%s/jobs?propagationPolicy=Background&"
                  "labelSelector=" CLIENT_LABEL "%%3D%s HTTP/1.1\r\nHost: localhost\r\n\r\n",
                  cluster->namespace, cluster->id);
    if (order.failed)
        return fail_memory(error);
    LOCK_SCOPE(&cluster->lock);
    stream_send(&cluster->kubectl.stream,
                (struct packet){REQUEST_REMOVE_CONTAINER, 0, 0, (uint32_t)order.size, order.data});
    return CELLKEEP_OK;
}

void cluster_add_log(struct cluster *cluster, struct buffer *text)
{
    LOCK_SCOPE(&cluster->lock);
    const struct buffer *log = &cluster->kubectl.log;
    kubectl_has_proxy(&cluster->kubectl);
    if (log->size)
        buffer_printf(text, "\n%.*s", (int)log->size - text_ends(log->data, "\n"), log->data);
}
