/* Templates: names for sets of executor options. Each owner has a pool for each one in use. */
#pragma once

#include "servers/e2b/errand.h"
#include "servers/http/owners.h"

struct sandbox_template;

/* One owner's, made as they are first asked for. */
struct templates {
    struct owner *owner;
    pthread_mutex_t lock;
    struct sandbox_template *first;
};

/* ---- templates_file.c ---- */

/* The file's text, as an object of templates. Only its form is checked. */
json_t *templates_parse(const char *text, size_t size, cellkeep_error **error);
/* Adds one template to the options. If those are NULL, it only checks the form. */
cellkeep_status templates_apply(cellkeep_options *options, const json_t *changes,
                                cellkeep_error **error);

/* ---- templates.c ---- */

void templates_free(struct templates *templates);
bool templates_have(const struct templates *templates, const char *name);
/* It lasts as long as they do. */
struct sandbox_template *templates_find(struct templates *templates, const char *name,
                                        struct refusal *refusal);
const cellkeep_options *template_options(const struct sandbox_template *recipe);

/* How a sandbox's executor differs from its template's. */
struct variation {
    bool is_offline;
    /* Its session has a save in the store, which takes the place of the template's own. */
    bool is_resumed;
    /* A saved session to begin with, or NULL. */
    const char *image;
};

/* Fills an empty session, and blocks until it has started. */
bool template_start(struct sandbox_template *recipe, struct variation variation,
                    struct session *session, struct patience patience, struct refusal *refusal);
