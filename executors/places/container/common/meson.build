library_sources += files(
  'audience.c',
  'defaults.c',
  'labels.c',
  'progress_queue.c',
)
