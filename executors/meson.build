# These need libc alone, and are the guard's too.
dial_sources = files(
  'places/container/docker/dial.c',
  'places/container/docker/removal.c',
  'places/container/docker/ssh.c',
)
guard = executable(
  'cellkeep-guard',
  'places/container/docker/guard_main.c',
  dial_sources,
  plain_support_sources,
  files('../support/curl.c', '../support/library.c', '../support/spawn.c'),
  include_directories: includes,
  dependencies: [
    dependency('dl'),
    dependency('threads'),
    dependency('jansson').partial_dependency(compile_args: true),
    dependency('libcurl').partial_dependency(compile_args: true),
  ],
  c_args: ['-fno-sanitize=all', '-ffunction-sections'],
  link_args: ['-s', '-fno-sanitize=all', '-Wl,--gc-sections'],
  override_options: ['b_sanitize=none', 'b_coverage=false'],
)

library_sources += dial_sources
library_sources += custom_target(
  input: [
    supervisor,
    files('places/container/kubernetes/boot.py', 'places/container/kubernetes/hold.py'),
    files('places/container/kubernetes/probe.py'),
    files('../servers/e2b/context.bash', '../servers/e2b/in_kernel.py', '../servers/e2b/in_place.py'),
    guard,
    files('../images/data.Dockerfile', '../images/minimal.Dockerfile'),
    bundled_kernel,
    injected_python,
    checkpoint_library,
    image_loader,
    termination_library,
  ],
  output: 'embedded_files.c',
  command: [find_program('../tools/embed'), '@OUTPUT@', '@INPUT@'],
)

subdir('model')
subdir('output')
subdir('link')
subdir('gateway')
subdir('workspace')
subdir('limits')
subdir('places')
subdir('runners')
subdir('tools')
subdir('saving')
subdir('core')

# These are loaded when they are needed; see support/curl.h.
library_dependencies += dependency('libarchive').partial_dependency(compile_args: true)
library_dependencies += dependency('libzstd').partial_dependency(compile_args: true)
