#pragma once

/* Makes an isolated fork's namespaces; see stream/isolation_messages.h. */
_Noreturn void isolate(void);
