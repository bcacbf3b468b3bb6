library_sources += files('copy_rules.c', 'given_rules.c', 'protection.c')
