#include "servers/http/remote/links.h"

#include "servers/http/remote/feed.h"
#include "support/lock.h"
#include "support/text.h"

void client_links_sweep(struct client_links *links)
{
    LOCK_SCOPE(&links->lock);
    for (struct client_link **at = &links->first, *link; (link = *at);) {
        if (!session_is_ending(link->session) ||
            (link->feed && !remote_feed_has_ended(link->feed))) {
            at = &link->next;
            continue;
        }
        *at = link->next;
        remote_feed_unref(link->feed);
        session_unref(link->session);
        free(link->scope);
        free(link);
    }
}

struct client_link *client_links_find(struct client_links *links, const char *scope,
                                      const char *name)
{
    struct client_link *link = links->first;
    while (link &&
           !(text_equals(link->scope, scope) && text_equals(session_name(link->session), name)))
        link = link->next;
    return link;
}

struct client_link *client_links_add(struct client_links *links, const char *scope,
                                     struct session *session)
{
    AUTO_FREE char *own_scope = strdup(scope);
    struct client_link *link = own_scope ? malloc(sizeof *link) : NULL;
    if (!link) {
        session_unref(session);
        return NULL;
    }
    *link =
        (struct client_link){.next = links->first, .scope = TAKE(own_scope), .session = session};
    text_random(link->id, sizeof link->id);
    return links->first = link;
}

void client_link_advance(struct client_link *link, json_int_t number, struct remote_feed *feed)
{
    remote_feed_unref(link->feed);
    link->feed = feed ? remote_feed_ref(feed) : NULL;
    link->number = number;
}
