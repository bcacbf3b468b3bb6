library_sources += files(
  'channel.c',
  'client.c',
  'connection.c',
  'context.c',
  'direct.c',
  'fast_hmac.c',
  'kernelspec.c',
  'kernelspec_folders.c',
  'stream_text.c',
  'wire.c',
)
# libcrypto is loaded when it is needed; see fast_hmac.h.
library_dependencies += [
  dependency('libzmq'),
  dependency('libcrypto').partial_dependency(compile_args: true),
]
