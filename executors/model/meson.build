library_sources += files(
  'block.c',
  'event.c',
  'options.c',
  'result.c',
  'tools.c',
  'tools_file.c',
)
