/* Over a network the stream may never end, so a supervisor that hears nothing for long leaves. */
#pragma once

/* How long a silence may last from now on. Until this is called, for ever. */
void lease_set(int milliseconds);
void lease_renew(void);
/* As poll takes it: -1 without a lease, and 0 once it has run out. */
int lease_milliseconds_left(void);
