/* With --session-header, each value of the header is a chat. To sessions, a chat is the owner
 * OWNER/KEY, and a request without the header is plain OWNER's. */
#pragma once

#include "servers/http/tokens.h"
#include "sessions/store.h"

#define MAX_CHAT_KEY_SIZE 64
#define SCOPE_SIZE (MAX_OWNER_SIZE + sizeof "/" + MAX_CHAT_KEY_SIZE)

/* Writes the owner that sessions are to see. `chat` is any text, or NULL. */
void chat_write_scope(char scope[SCOPE_SIZE], const char *owner, const char *chat);

/* Version 0.1 saved a chat's session among its owner's own, under the chat's id. The first of these
 * notes, once for a state directory, when that ended. The second hands the chat such a session. */
void chats_mark_beginning(const struct store_settings *store);
void chat_take_earlier_session(const struct store_settings *store, const char *owner,
                               const char *chat);
