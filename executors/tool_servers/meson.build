library_sources += files(
  'conversion.c',
  'link.c',
  'server.c',
  'signatures.c',
)
