support_sources = files(
  'buffer.c',
  'embedded.c',
  'error.c',
  'escape.c',
  'files.c',
  'json.c',
  'json_scan.c',
  'library.c',
  'loop.c',
  'remove.c',
  'text.c',
  'thread.c',
)
support_dependencies = [
  dependency('jansson', version: '>=2.14'),
  dependency('libsodium'),
  dependency('threads'),
  dependency('dl'),
  cc.find_library('unistring'),
  cc.find_library('m'),
]
