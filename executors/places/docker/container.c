#include "executors/places/docker/container.h"

#include "executors/places/docker/archive.h"
#include "executors/places/docker/image.h"
#include "executors/places/docker/leftovers.h"
#include "supervisor/common/packet.h"
#include "support/embedded.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <sys/stat.h>

/* A container that is being made when its owner dies appears a little later. */
#define CREATION_MILLISECONDS 2000

static bool is_kept(const struct container *container)
{
    return cellkeep_options_flag(container->settings.options, CELLKEEP_OPTION_KEEP_CONTAINER);
}

/* Tells the supervisor on the host how to end the container. */
static cellkeep_status arrange_removal(const struct container *container, const char *name,
                                       bool started, int32_t patience_ms, cellkeep_error **error)
{
    const struct endpoint *endpoint = &container->engine.endpoint;
    bool keep = started && is_kept(container);
    AUTO_BUFFER order = BUFFER(4 * KIB);
    packet_add_number(&order, endpoint->address_size);
    buffer_append(&order, &endpoint->address, endpoint->address_size);
    buffer_printf(
        &order, "%s /v%s/containers/%s%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: 0\r\n\r\n",
        keep ? "POST" : "DELETE", container->engine.api, name, keep ? "/stop?t=0" : "?force=1&v=1");
    if (order.failed)
        return fail_memory(error);
    struct packet request = {REQUEST_REMOVE_CONTAINER, 0, patience_ms, (uint32_t)order.size,
                             order.data};
    if (!host_supervisor_tell(container->host_supervisor, request))
        return fail_errno(error, CELLKEEP_UNAVAILABLE,
                          "cannot reach the supervisor that would remove the container");
    return CELLKEEP_OK;
}

/* Its name, if the user gave one, must be free again. */
static void remove_predecessor(struct container *container)
{
    struct engine *engine = &container->engine;
    for (int tries = 0; container->predecessor && tries < 200 && !engine->abandoned; tries++) {
        AUTO_REQUEST call = {is_kept(container) ? "POST" : "DELETE", "remove the container"};
        if (is_kept(container))
            engine_call(engine, &call, NULL, "/containers/%s/stop?t=0", container->predecessor);
        else
            engine_call(engine, &call, NULL, "/containers/%s?force=1&v=1", container->predecessor);
        if (call.status != 409)
            return;
        usleep(10000);
    }
}

static cellkeep_status find_image(struct container *container, json_t **config,
                                  cellkeep_error **error)
{
    const char *image = container->settings.image;
    TRY(image_inspect(&container->engine, image, config, error));
    if (*config)
        return CELLKEEP_OK;
    container->fetching = true;
    cellkeep_status status = image_fetch(&container->engine, image, error);
    container->fetching = false;
    TRY(status);
    TRY(image_inspect(&container->engine, image, config, error));
    return *config ? CELLKEEP_OK
                   : fail(error, CELLKEEP_UNAVAILABLE, "the engine still has no image %s", image);
}

/* The engine drops a limit that it cannot apply, and only warns. */
static cellkeep_status heed_warnings(struct container *container, const json_t *warnings,
                                     cellkeep_error **error)
{
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const char *warning = json_string_value(json_array_get(warnings, i));
        if (warning && strstr(warning, "discarded") && !strstr(warning, "swap"))
            return fail(error, CELLKEEP_UNAVAILABLE, "the engine cannot apply an option: %s",
                        warning);
        if (warning)
            audience_tell(&container->engine.audience, "%s", warning);
    }
    return CELLKEEP_OK;
}

/* It is made under a random name and then renamed. So the supervisor knows a name that is surely
 * ours before the container exists, and can never remove a stranger's. */
static cellkeep_status create(struct container *container, json_t *body, cellkeep_error **error)
{
    struct engine *engine = &container->engine;
    const char *wanted =
        cellkeep_options_text(container->settings.options, CELLKEEP_OPTION_CONTAINER_NAME);
    char name[32] = "cellkeep-";
    text_random(name + strlen(name), 17);
    if (json_object_set_new(body, "Labels", leftovers_labels(name, wanted, is_kept(container))) < 0)
        return fail_memory(error);
    TRY(arrange_removal(container, name, false, CREATION_MILLISECONDS, error));
    AUTO_REQUEST creation = {"POST", "create the container", body};
    cellkeep_status status =
        engine_call(engine, &creation, error, "/containers/create?name=%s", name);
    /* The engine has answered, so there is nothing to wait for at the end. */
    if (status != CELLKEEP_OK && creation.status)
        arrange_removal(container, name, false, 0, NULL);
    TRY(status);
    const char *id = json_text_or(creation.answer, "Id", "");
    if (!*id || id[strspn(id, "0123456789abcdef")])
        return fail(error, CELLKEEP_UNAVAILABLE, "the engine gave the container no id");
    if (!(container->id = strdup(id)))
        return fail_memory(error);
    TRY(arrange_removal(container, id, false, 0, error));
    TRY(heed_warnings(container, json_object_get(creation.answer, "Warnings"), error));

    AUTO_REQUEST renaming = {"POST", "name the container"};
    cellkeep_error *failure = NULL;
    if (!wanted ||
        !engine_call(engine, &renaming, &failure, "/containers/%s/rename?name=%s", id, wanted))
        return CELLKEEP_OK;
    if (renaming.status != 409)
        return fail_with(error, &failure);
    cellkeep_error_free(failure);
    return fail(error, CELLKEEP_UNAVAILABLE,
                "the container name %s is in use; choose another, or remove that container",
                wanted);
}

static cellkeep_status upload_supervisor(struct container *container, cellkeep_error **error)
{
    const struct embedded_file *program = embedded_find("/cellkeep-supervisor");
    const struct settings *settings = &container->settings;
    /* With a read-only root, the folder is a volume, and only that can be written to. */
    bool in_volume = cellkeep_options_flag(settings->options, CELLKEEP_OPTION_READ_ONLY);
    size_t skipped = in_volume ? strlen(INNER_OWN_DIR "/") : 1;
    AUTO_BUFFER archive = BUFFER(64 * MIB);
    if (!in_volume)
        archive_add(&archive, &INNER_OWN_DIR "/"[skipped], 0755, 0, NULL, 0);
    archive_add(&archive, &INNER_OWN_DIR "/home/"[skipped], 01777,
                settings -> uid > 0 ? (uid_t)settings -> uid : 0, NULL, 0);
    archive_add(&archive, &INNER_OWN_DIR "/supervisor"[skipped], 0755, 0, program -> data,
                embedded_size(program));
    archive_end(&archive);
    if (archive.failed)
        return fail_memory(error);
    AUTO_REQUEST call = {"PUT", "prepare the container", .archive = &archive};
    return engine_call(&container->engine, &call, error, "/containers/%s/archive?path=%s",
                       container->id, in_volume ? INNER_OWN_DIR : "/");
}

/* These are inside a folder that only the caller can enter, so on the host nothing opens up. */
static void let_foreign_user_in(const struct settings *settings)
{
    if (settings->run_dir)
        chmod(settings->run_dir, 0777);
    if (!cellkeep_options_is_set(settings->options, CELLKEEP_OPTION_WORK_DIR))
        folder_share(settings->work_dir);
}

static cellkeep_status create_and_start(struct container *container, json_t *body,
                                        cellkeep_error **error)
{
    struct engine *engine = &container->engine;
    TRY(create(container, body, error));
    TRY(upload_supervisor(container, error));
    if ((container->stream = engine_attach(engine, container->id, error)) < 0)
        return CELLKEEP_UNAVAILABLE;
    AUTO_REQUEST start = {"POST", "start the container"};
    TRY(engine_call(engine, &start, error, "/containers/%s/start", container->id));
    return arrange_removal(container, container->id, true, 0, error);
}

cellkeep_status container_start(struct container *container, cellkeep_error **error)
{
    struct engine *engine = &container->engine;
    TRY(engine_open(engine, error));
    TRY(settings_check_engine(&container->settings, engine, error));
    remove_predecessor(container);
    json_auto_t *image_config = NULL;
    TRY(find_image(container, &image_config, error));
    json_auto_t *body = settings_make(&container->settings, engine, image_config, error);
    if (!body)
        return CELLKEEP_UNAVAILABLE;
    if (container->settings.foreign_user)
        let_foreign_user_in(&container->settings);
    cellkeep_status status = create_and_start(container, body, error);
    /* The failure may be that the supervisor has gone, and then nobody else would do this. */
    if (status != CELLKEEP_OK && container->id) {
        AUTO_REQUEST removal = {"DELETE", "remove the container"};
        engine_call(engine, &removal, NULL, "/containers/%s?force=1&v=1", container->id);
    }
    return status;
}
