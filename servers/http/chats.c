#include "servers/http/chats.h"

#include "servers/mcp/tools.h"
#include "support/files.h"
#include "support/text.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/stat.h>

#define MARK "%s/.chats-began"
/* No capitals, since some file systems would give two chats one folder. */
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-_"
#define DIGEST_SIZE 20

/* An id that is fit to name a folder is its own key. The '+' keeps a digest apart from those. */
static void write_key(char key[MAX_CHAT_KEY_SIZE + 1], const char *chat)
{
    size_t size = strlen(chat);
    if (size <= MAX_CHAT_KEY_SIZE && strspn(chat, PLAIN_CHARACTERS) == size) {
        memcpy(key, chat, size + 1);
        return;
    }
    unsigned char digest[DIGEST_SIZE];
    crypto_generichash(digest, sizeof digest, (const unsigned char *)chat, size, NULL, 0);
    key[0] = '+';
    sodium_bin2hex(key + 1, MAX_CHAT_KEY_SIZE, digest, sizeof digest);
}

void chat_write_scope(char scope[SCOPE_SIZE], const char *owner, const char *chat)
{
    char key[MAX_CHAT_KEY_SIZE + 1] = "";
    if (chat)
        write_key(key, chat);
    snprintf(scope, SCOPE_SIZE, "%s%s%s", owner, chat ? "/" : "", key);
}

void chats_mark_beginning(const struct store_settings *store)
{
    AUTO_FREE char *mark = store->dir ? text_format(MARK, store->dir) : NULL;
    if (mark)
        file_create(AT_FDCWD, mark, 0600, "", 0);
}

/* A later file is of a request without the header, and no chat may have it. */
static bool is_from_before_chats(const struct store_settings *store, const char *path)
{
    AUTO_FREE char *mark = text_format(MARK, store->dir);
    struct stat saved, began;
    if (!mark || stat(path, &saved) < 0 || stat(mark, &began) < 0)
        return false;
    if (saved.st_mtim.tv_sec != began.st_mtim.tv_sec)
        return saved.st_mtim.tv_sec < began.st_mtim.tv_sec;
    return saved.st_mtim.tv_nsec <= began.st_mtim.tv_nsec;
}

void chat_take_earlier_session(const struct store_settings *store, const char *owner,
                               const char *chat)
{
    AUTO_FREE char *earlier = store->dir ? store_path(store, owner, chat) : NULL;
    if (!earlier || !is_from_before_chats(store, earlier))
        return;
    char scope[SCOPE_SIZE];
    chat_write_scope(scope, owner, chat);
    AUTO_FREE char *own = store_path(store, scope, DEFAULT_SESSION);
    AUTO_FREE char *folder = own ? path_folder(own) : NULL;
    /* If this fails, a request without the header can still resume it by its name. */
    if (folder && folder_make(folder, 0700) && access(own, F_OK) < 0)
        rename(earlier, own);
}
