# These need libc alone, so that the static supervisor can have them too.
plain_support_sources = files('buffer.c', 'certificates.c', 'clock.c', 'files.c', 'remove.c', 'text.c')
plain_support_sources += files('folder_size.c')
support_sources = plain_support_sources + files(
  'base64.c',
  'curl.c',
  'embedded.c',
  'error.c',
  'escape.c',
  'fast_hmac.c',
  'files_paths.c',
  'json.c',
  'json_scan.c',
  'jupyter_frames.c',
  'library.c',
  'loop.c',
  'room.c',
  'spawn.c',
  'task.c',
  'text_random.c',
  'text_utf8.c',
  'thread.c',
)
support_dependencies = [
  dependency('jansson'),
  dependency('libsodium'),
  dependency('libcrypto').partial_dependency(compile_args: true),
  dependency('libcurl').partial_dependency(compile_args: true),
  dependency('threads'),
  dependency('dl'),
  cc.find_library('unistring'),
  cc.find_library('m'),
]
