# The library runs these too.
rules_sources = files('credentials.c', 'file_rules.c', 'git_files.c', 'git_hooks.c', 'survey.c')
library_sources += rules_sources
protector_sources = rules_sources + files('covers.c', 'protector.c')
