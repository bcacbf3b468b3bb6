#include "filetree/rules/credentials.h"

#include "support/text.h"

#include <sys/stat.h>

/* docs/reference/protected-files.md lists these. */
#define NAMES                                                                                      \
    ".envrc .envs .flaskenv .dev.vars .secrets .ssh .gnupg .aws .azure .kube .netrc _netrc "       \
    ".git-credentials .pypirc .npmrc .pgpass .my.cnf .s3cfg .boto .vault-token .dockercfg "        \
    ".databrickscfg .Renviron id_rsa id_dsa id_ecdsa id_ed25519"
#define FIRST_LETTERS "._i"
/* Such a file shows which variables to set, and has no values. */
#define SAMPLE_WORDS "example examples sample template tmpl tpl dist defaults schema"

static const struct {
    const char *folder;
    const char *name;
} pairs[] = {
    {".cargo", "credentials"},
    {".cargo", "credentials.toml"},
    {".config", "gcloud"},
    {".config", "gh"},
    {".docker", "config.json"},
    {".huggingface", "token"},
    {".kaggle", "kaggle.json"},
    {".streamlit", "secrets.toml"},
    {".terraform.d", "credentials.tfrc.json"},
};

static bool has(const char *folder, const char *name)
{
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    return path && lstat(path, &(struct stat){0}) == 0;
}

static bool is_sample(const char *name)
{
    AUTO_FREE char *words = strdup(name);
    for (char *rest = words, *word; (word = strsep(&rest, ".-_"));)
        if (*word && text_among(word, SAMPLE_WORDS))
            return true;
    return false;
}

/* With the copies that editors make: .env~, .env.swp and #.env#. */
static bool is_variables_name(const char *name)
{
    const char *rest = name + (*name == '#');
    bool is_variant = text_starts(rest, ".env") && strchr("-._~#", rest[strlen(".env")]);
    return (is_variant || text_ends(name, ".env")) && !is_sample(name);
}

static bool is_in_folder(const char *path, const char *folder)
{
    const char *end = basename(path) - 1;
    size_t size = strlen(folder);
    return (size_t)(end - path) > size && *(end - size - 1) == '/' &&
           strncmp(end - size, folder, size) == 0;
}

bool credentials_are_at(const char *path)
{
    const char *name = basename(path);
    if (is_variables_name(name))
        return !has(path, "pyvenv.cfg") && !has(path, "conda-meta");
    for (size_t i = 0; i < COUNT(pairs); i++)
        if (text_equals(name, pairs[i].name) && is_in_folder(path, pairs[i].folder))
            return true;
    /* This runs for every file, and most are ruled out by one letter. */
    return *name && strchr(FIRST_LETTERS, *name) && text_among(name, NAMES);
}

bool credentials_depend_on(const char *folder)
{
    for (size_t i = 0; i < COUNT(pairs); i++)
        if (text_equals(basename(folder), pairs[i].folder) && has(folder, pairs[i].name))
            return true;
    return false;
}
