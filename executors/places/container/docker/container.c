#include "executors/places/container/docker/container.h"

#include "executors/places/container/common/labels.h"
#include "executors/places/container/docker/image.h"
#include "executors/places/container/docker/inspection.h"
#include "executors/places/container/docker/upload.h"
#include "stream/packet.h"
#include "stream/sharing.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <stdio.h>
#include <sys/stat.h>

/* A container that is being made when its owner dies appears a little later. */
#define CREATION_MILLISECONDS 2000
#define LOCAL_REMOVAL_PATIENCE (30 * SECOND)

static bool is_kept(const struct container *container)
{
    return cellkeep_options_flag(container->settings.options, CELLKEEP_OPTION_KEEP_CONTAINER);
}

/* Tells the supervisor on the host, or else the guard, how to end the container. */
static cellkeep_status arrange_removal(struct container *container, const char *name, bool started,
                                       int32_t patience_ms, cellkeep_error **error)
{
    const struct endpoint *endpoint = &container->engine.endpoint;
    struct removal *removal = &container->guard.removal;
    bool keep = started && is_kept(container);
    removal->creation_ms = patience_ms;
    snprintf(removal->method, sizeof removal->method, keep ? "POST" : "DELETE");
    snprintf(removal->path, sizeof removal->path, "/v%s/containers/%.64s%s", container->engine.api,
             name, keep ? "/stop?t=0" : "?force=1&v=1");
    if (!endpoint->address_size)
        return guard_tell(&container->guard, endpoint, error);
    AUTO_BUFFER order = BUFFER(4 * KIB);
    packet_add_number(&order, endpoint->address_size);
    buffer_append(&order, &endpoint->address, endpoint->address_size);
    buffer_printf(&order, "%s %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: 0\r\n\r\n",
                  removal->method, removal->path);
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
    if (json_object_set_new(body, "Labels", labels_make(name, wanted, is_kept(container))) < 0)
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

/* These are inside a folder that only the caller can enter, so on the host nothing opens up. */
static void let_foreign_user_in(const struct settings *settings)
{
    chmod(settings->run_dir, 0777);
    if (!cellkeep_options_is_set(settings->options, CELLKEEP_OPTION_WORK_DIR))
        folder_share(settings->work_dir);
}

static cellkeep_status await_supervisor(struct container *container, cellkeep_error **error)
{
    AUTO_BUFFER said = BUFFER(4 * KIB);
    if (attachment_await_output(&container->attachment, &container->engine, &said))
        return CELLKEEP_OK;
    const char *cause = "";
    if (strcasestr(buffer_text(&said), "operation not permitted") &&
        !cellkeep_options_flag(container->settings.options, CELLKEEP_OPTION_NEW_PRIVILEGES))
        cause = ": the engine seems to refuse no-new-privileges, as Docker from a snap does; "
                "--new-privileges leaves that out";
    return fail(error, CELLKEEP_UNAVAILABLE, "the container %s%s%s%s",
                container->attachment.is_silent ? "gave no sign of life"
                                                : "ended as soon as it had started",
                cause, said.size ? "\n" : "", buffer_text(&said));
}

static cellkeep_status create_and_start(struct container *container, const json_t *image_config,
                                        cellkeep_error **error)
{
    struct engine *engine = &container->engine;
    json_auto_t *body = settings_make(&container->settings, engine, image_config, error);
    if (!body)
        return CELLKEEP_UNAVAILABLE;
    if (container->settings.foreign_user)
        let_foreign_user_in(&container->settings);
    TRY(attachment_connect(&container->attachment, engine, error));
    TRY(create(container, body, error));
    TRY(inspection_check(engine, container->id, body, error));
    TRY(upload_own_files(engine, container->id, &container->settings, error));
    TRY(attachment_join(&container->attachment, engine, container->id, error));
    AUTO_REQUEST start = {"POST", "start the container"};
    TRY(engine_call(engine, &start, error, "/containers/%s/start", container->id));
    return await_supervisor(container, error);
}

void container_discard(struct container *container)
{
    struct engine *engine = &container->engine;
    attachment_close(&container->attachment);
    /* The failure may be that the supervisor has gone, and then nobody else would do this. */
    if (container->id && !container->guard.pid && !engine->abandoned)
        removal_perform(&container->guard.removal, engine->dial, LOCAL_REMOVAL_PATIENCE);
    guard_finish(&container->guard, engine->dial, false);
    free(TAKE(container->id));
}

/* An engine that cannot mount a folder names it, whatever else it says. */
static bool concerns_our_folders(const struct settings *settings, const cellkeep_error *failure)
{
    const char *message = cellkeep_error_message(failure);
    return strstr(message, settings->run_dir) || strstr(message, settings->work_dir);
}

/* The container is made as if sharing worked, so that the test costs nothing where it does. */
static cellkeep_status try_sharing(struct container *container, const json_t *image_config,
                                   cellkeep_error **error)
{
    struct settings *settings = &container->settings;
    cellkeep_error *failure = NULL;
    if (create_and_start(container, image_config, &failure) == CELLKEEP_OK &&
        sharing_works(settings->work_dir, settings->run_dir))
        return CELLKEEP_OK;
    if (failure && !concerns_our_folders(settings, failure))
        return fail_with(error, &failure);
    cellkeep_error_free(failure);
    container_discard(container);
    settings->shares_folders = false;
    if (container->engine.abandoned)
        return fail(error, CELLKEEP_UNAVAILABLE, "the start was given up");
    if (cellkeep_options_is_set(settings->options, CELLKEEP_OPTION_WORK_DIR) &&
        !settings_mount_work_dir(settings))
        audience_tell(&container->engine.audience,
                      "Copying the work directory: the engine cannot share folders or sockets");
    return CELLKEEP_OK;
}

static cellkeep_status bring_up(struct container *container, cellkeep_error **error)
{
    struct engine *engine = &container->engine;
    struct settings *settings = &container->settings;
    TRY(engine_open(engine, error));
    TRY(settings_check_engine(settings, engine, error));
    remove_predecessor(container);
    json_auto_t *image_config = NULL;
    TRY(find_image(container, &image_config, error));
    settings->shares_folders &= engine->endpoint.address_size > 0;
    if (settings->shares_folders)
        TRY(try_sharing(container, image_config, error));
    if (!settings->shares_folders)
        TRY(create_and_start(container, image_config, error));
    return arrange_removal(container, container->id, true, 0, error);
}

cellkeep_status container_start(struct container *container, cellkeep_error **error)
{
    cellkeep_status status = bring_up(container, error);
    if (status != CELLKEEP_OK)
        container_discard(container);
    return status;
}
