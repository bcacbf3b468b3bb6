/* Threads and open databases in the soaked session; holdings.py has their code. */
#pragma once

/* The threads answer and go on, and the databases are whole as another process sees them. */
void check_holdings(void);
