#pragma once

/* The file of authorities that this machine trusts: the one that SSL_CERT_FILE names, else the
 * distribution's. NULL if there is none. */
const char *certificates_of_system(void);
