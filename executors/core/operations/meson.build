library_sources += files(
  'block.c',
  'block_result.c',
  'files.c',
  'fork.c',
  'query.c',
  'resume.c',
  'save.c',
  'stages.c',
  'start.c',
  'stop.c',
  'values.c',
)
