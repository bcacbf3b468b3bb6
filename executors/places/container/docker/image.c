#include "executors/places/container/docker/image.h"

#include "executors/model/event.h"
#include "executors/places/container/docker/archive.h"
#include "executors/places/container/docker/credentials.h"
#include "executors/places/container/docker/proxies.h"
#include "support/embedded.h"
#include "support/json.h"
#include "support/text.h"

#include <ctype.h>

#define OWN_PREFIX "cellkeep-"
#define RECIPES "minimal data"

cellkeep_status image_inspect(struct engine *engine, const char *image, json_t **config,
                              cellkeep_error **error)
{
    AUTO_REQUEST call = {"GET", "look the image up"};
    cellkeep_error *failure = NULL;
    if (engine_call(engine, &call, &failure, "/images/%s/json", image) != CELLKEEP_OK) {
        cellkeep_status status = fail_with(call.status == 404 ? NULL : error, &failure);
        return call.status == 404 ? CELLKEEP_OK : status;
    }
    json_t *found = json_object_get(call.answer, "Config");
    *config = json_is_object(found) ? json_incref(found) : json_object();
    return CELLKEEP_OK;
}

static cellkeep_status pull(struct engine *engine, const char *image, cellkeep_error **error)
{
    AUTO_FREE char *header = NULL;
    AUTO_FREE char *purpose = text_format("pull the image %s", image);
    TRY(purpose ? credentials_header(engine, image, &header, error) : fail_memory(error));
    audience_tell(&engine->audience, "Pulling the image %s", image);
    AUTO_REQUEST call = {"POST", purpose, .header = header, .is_streamed = true};
    /* With no tag at all, the engine would pull every one. */
    const char *last = strrchr(image, '/');
    return engine_call(engine, &call, error, "/images/create?fromImage=%s%s", image,
                       strpbrk(last ? last : image, ":@") ? "" : ":latest");
}

static cellkeep_status build(struct engine *engine, const char *recipe, const char *base,
                             const char *tag, cellkeep_error **error)
{
    audience_tell(&engine->audience, "Building the image %s on %s", tag, base);
    json_auto_t *config = NULL;
    TRY(image_inspect(engine, base, &config, error));
    TRY(config ? CELLKEEP_OK : pull(engine, base, error));

    json_auto_t *variables = json_pack("{ss}", "BASE", base);
    TRY(proxies_add_for_build(variables, engine, error));
    AUTO_FREE char *name = text_format("images/%s.Dockerfile", recipe);
    AUTO_FREE char *purpose = text_format("build the image %s", tag);
    AUTO_FREE char *arguments = json_to_text(variables);
    if (!name || !purpose || !arguments)
        return fail_memory(error);
    const struct embedded_file *file = embedded_find(name);
    AUTO_BUFFER context = BUFFER(MIB);
    struct archive_member recipe_file = {"Dockerfile", 0644, 0, file->data, embedded_size(file)};
    TRY(archive_make(&context, &recipe_file, 1, error));
    AUTO_REQUEST call = {"POST", purpose, .archive = &context, .is_streamed = true};
    return engine_call(engine, &call, error, "/build?forcerm=1&t=%s&buildargs=%s", tag, arguments);
}

/* cellkeep's own names are never pulled: whoever holds them in a registry is a stranger. */
cellkeep_status image_fetch(struct engine *engine, const char *image, cellkeep_error **error)
{
    AUTO_FREE char *name = strndup(image, strcspn(image, ":"));
    if (name && text_starts(name, OWN_PREFIX) && text_among(name + strlen(OWN_PREFIX), RECIPES))
        return build(engine, name + strlen(OWN_PREFIX), BASE_IMAGE, image, error);
    return pull(engine, image, error);
}

struct progress_handler {
    cellkeep_event_handler handler;
    void *data;
};

static void tell_listener(void *data, const char *line)
{
    const struct progress_handler *listener = data;
    struct events events = {0};
    if (listener->handler && events_add(&events, CELLKEEP_EVENT_PROGRESS, line, strlen(line)))
        listener->handler(events.first, listener->data);
    events_clear(&events);
}

cellkeep_status cellkeep_image_build(const char *recipe, const char *base, const char *tag,
                                     cellkeep_event_handler handler, void *data,
                                     cellkeep_error **error)
{
    recipe = recipe ? recipe : "data";
    base = base ? base : BASE_IMAGE;
    if (!text_among(recipe, RECIPES))
        return fail(error, CELLKEEP_INVALID, "the images are minimal and data, not '%s'", recipe);
    AUTO_FREE char *name = tag ? strdup(tag) : text_format(OWN_PREFIX "%s", recipe);
    TRY(name ? image_check_name(name, error) : fail_memory(error));
    TRY(image_check_name(base, error));
    struct progress_handler listener = {handler, data};
    CLEANUP(engine_close) struct engine engine = {.audience = {tell_listener, &listener}};
    TRY(engine_open(&engine, error));
    return build(&engine, recipe, base, name, error);
}
