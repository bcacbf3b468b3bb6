library_sources += files(
  'block.c',
  'env_file.c',
  'event.c',
  'fork_options.c',
  'options.c',
  'provenance.c',
  'result.c',
  'secrets.c',
  'secrets_in_text.c',
  'tools.c',
  'tools_file.c',
  'variable_changes.c',
)
