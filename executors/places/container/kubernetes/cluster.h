/* The way to one namespace of a cluster: a `kubectl proxy` on a private socket, which all executors
 * of this process share that would reach the same. These calls block, and suit any thread. */
#pragma once

#include "executors/places/container/kubernetes/kubectl.h"

#include <sys/un.h>

/* On each Job: the `id` of the cluster object through which it was made. */
#define CLIENT_LABEL "org.cellkeep.client"

struct cluster {
    /* These stay as they are once it has been acquired. */
    struct sockaddr_un address;
    char id[17];
    char *namespace;
    char *server;

    /* One of its Pods is checking that the network is closed. */
    atomic_bool is_checking_network;

    struct cluster *next;
    json_t *key;
    unsigned users;

    /* Guards the rest. */
    pthread_mutex_t lock;
    struct kubectl kubectl;
    bool is_open;
    /* By the content of their files. */
    json_t *templates;
};

/* Of the options it reads kube-context and namespace. */
struct cluster *cluster_acquire(const cellkeep_options *options, cellkeep_error **error);
/* For one more user of one that has been acquired. */
struct cluster *cluster_share(struct cluster *cluster);
void cluster_release(struct cluster *cluster);
/* Reads a file of YAML or JSON. */
cellkeep_status cluster_read_template(struct cluster *cluster, const char *path, json_t **template,
                                      cellkeep_error **error);
/* Has the proxy delete the Jobs that were made through it before it ends. */
cellkeep_status cluster_arrange_removal(struct cluster *cluster, cellkeep_error **error);
/* Appends what kubectl has printed lately, such as a credential plugin's complaint. */
void cluster_add_log(struct cluster *cluster, struct buffer *text);
