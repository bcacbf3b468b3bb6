library_sources += files(
  'bubblewrap.c',
  'chart_files.c',
  'identities.c',
  'layout.c',
  'mounts.c',
  'packages.c',
  'programs.c',
  'sandbox.c',
  'user_files.c',
  'variables.c',
)
