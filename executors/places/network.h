/* A place's hold on its gateway, and what code is told of that. Without --allow-host, none of these
 * does anything. */
#pragma once

#include "support/error.h"

#include <jansson.h>

struct place;

struct network {
    struct gateway *gateway;
    /* For each job: NAME=VALUE to add, and NAME to remove. */
    json_t *variables;
    size_t refusals_told;
    /* It is a fork's, whose place never opens anew. */
    bool is_inherited;
    bool is_putting_file;
    /* One that it was the last to use, which a stop waits for. */
    struct gateway *closing;
    int64_t closing_deadline;
};

/* Call in each round once the supervisor has greeted. True when code may run. A failure gives the
 * place up. */
bool network_open(struct place *place);
/* Call in each round. Gives the place up if it could not listen at a port. */
void network_check_ports(struct place *place);
/* A fork is on its source's loopback, and so has its gateway. */
void network_inherit(struct place *place, const struct place *source);
/* When the place closes, or before it opens anew. */
void network_let_go(struct place *place);
/* Call in each round after that. True once there is nothing to wait for. */
bool network_has_closed(struct place *place);
