library_sources += files(
  'account.c',
  'control_group.c',
  'disk_watch.c',
  'limits.c',
  'memory_use.c',
  'memory_watch.c',
  'process_limit.c',
  'process_list.c',
  'sharing.c',
  'watcher.c',
)
