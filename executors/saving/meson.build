library_sources += files(
  'container.c',
  'reading.c',
  'report.c',
  'saved_file.c',
  'secrets.c',
  'unpacking.c',
  'writing.c',
)
