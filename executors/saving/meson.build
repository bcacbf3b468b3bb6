library_sources += files(
  'autosave.c',
  'container.c',
  'image.c',
  'image_key.c',
  'preface.c',
  'reading.c',
  'report.c',
  'saved_file.c',
  'secrets.c',
  'unpacking.c',
  'writing.c',
)
