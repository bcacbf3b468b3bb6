#include "executors/places/container/common/defaults.h"

#include "executors/places/environment.h"
#include "support/json.h"
#include "support/text.h"

#include <ctype.h>

#define OWN_HOME INNER_OWN_DIR "/home"
#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

const char *container_work_dir(const cellkeep_options *options)
{
    const char *path = cellkeep_options_text(options, CELLKEEP_OPTION_INNER_WORK_DIR);
    return path ? path : "/workspace";
}

const char *container_network(const cellkeep_options *options)
{
    const char *network = cellkeep_options_text(options, CELLKEEP_OPTION_NETWORK);
    return network ? network : "none";
}

bool container_is_offline(const cellkeep_options *options)
{
    return text_equals(container_network(options), "none");
}

void container_allow_installing(json_t *env, bool needs_home)
{
    /* The container is the environment that pip would be protecting, and it is disposable. */
    environment_put(env, "PIP_BREAK_SYSTEM_PACKAGES=1");
    environment_put(env, "PIP_ROOT_USER_ACTION=ignore");
    if (!needs_home)
        return;
    environment_put(env, "HOME=" OWN_HOME);
    environment_put(env, "USER=cellkeep");
    json_object_set_new(
        env, "PATH",
        json_sprintf("%s:" OWN_HOME "/.local/bin", json_text_or(env, "PATH", DEFAULT_PATH)));
}

cellkeep_status image_check_name(const char *image, cellkeep_error **error)
{
    bool fit = isalnum((unsigned char)*image) && !strstr(image, "..") && !strstr(image, "//");
    for (const char *letter = image; *letter; letter++)
        fit &= isalnum((unsigned char)*letter) || strchr("._-:/@", *letter);
    return fit ? CELLKEEP_OK : fail(error, CELLKEEP_INVALID, "'%s' is not an image's name", image);
}
