/* The requests on a sandbox's contexts. */
#include "servers/e2b/contexts.h"
#include "servers/e2b/request.h"

#include "support/text.h"

bool serve_context_creation(struct request *request)
{
    const char *name = wire_text(request->body, "language");
    const struct language *language = language_find(name);
    if (!language)
        return request_refuse_feature(request, name);
    const char *given = wire_text(request->body, "cwd");
    AUTO_FREE char *folder = wire_read_path(given ? given : "");
    if (!folder)
        return request_refuse(request, "the folder's path is too long");
    AUTO(context) *context =
        contexts_open(request->sandbox, language, folder, false, request->client, request->refusal);
    return context && request_respond(request, MHD_HTTP_OK, context_describe(context));
}

bool serve_context_list(struct request *request)
{
    return request_respond(request, MHD_HTTP_OK, contexts_list(request->sandbox, request->client));
}

bool serve_context_restart(struct request *request)
{
    AUTO(context) *context = contexts_find(request->sandbox, request->name, request->refusal);
    return context &&
           context_restart(request->sandbox, context, request->client, request->refusal) &&
           request_respond_empty(request);
}

bool serve_context_removal(struct request *request)
{
    /* The others run in its place, so it only loses its variables. */
    if (text_equals(request->name, MAIN_CONTEXT))
        return serve_context_restart(request);
    AUTO(context) *context = contexts_find(request->sandbox, request->name, request->refusal);
    if (context)
        context_remove(request->sandbox, context);
    return context && request_respond_empty(request);
}
