# These need libc alone, and are the guard's too.
dial_sources = files(
  'places/docker/curl.c',
  'places/docker/dial.c',
  'places/docker/helper.c',
  'places/docker/removal.c',
  'places/docker/ssh.c',
)
guard = executable(
  'cellkeep-guard',
  'places/docker/guard_main.c',
  dial_sources,
  plain_support_sources,
  files('../support/library.c'),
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

# The binding imports these too.
values_package = files(
  '../python/_cellkeep_values/__init__.py',
  '../python/_cellkeep_values/arrow_check.py',
  '../python/_cellkeep_values/arrow_streams.py',
  '../python/_cellkeep_values/in_kernel.py',
  '../python/_cellkeep_values/images.py',
  '../python/_cellkeep_values/numpy_arrays.py',
  '../python/_cellkeep_values/pandas_columns.py',
  '../python/_cellkeep_values/pandas_frames.py',
  '../python/_cellkeep_values/pandas_scalars.py',
  '../python/_cellkeep_values/parts.py',
  '../python/_cellkeep_values/polars_frames.py',
  '../python/_cellkeep_values/standard.py',
  '../python/_cellkeep_values/times.py',
  '../python/_cellkeep_values/tree.py',
)

library_sources += dial_sources
library_sources += custom_target(
  input: [
    supervisor,
    files('places/kubernetes/boot.py', 'places/kubernetes/hold.py'),
    files('places/kubernetes/probe.py'),
    guard,
    files('runners/command/run_file.py'),
    files('runners/kernel/boot_stock.py', 'runners/kernel/setup_stock.py'),
    files('../images/data.Dockerfile', '../images/minimal.Dockerfile'),
    files('runners/kernel/offer.py', 'runners/kernel/unseen.py'),
    values_package,
    bundled_kernel,
    tools_package,
    saving_package,
    checkpoint_library,
    termination_library,
  ],
  output: 'embedded_files.c',
  command: [find_program('../tools/embed'), '@OUTPUT@', '@INPUT@'],
)

subdir('model')
subdir('output')
subdir('places')
subdir('places/docker')
subdir('places/kubernetes')
subdir('places/limits')
subdir('places/network')
subdir('places/rules')
subdir('places/sandbox')
subdir('places/workspace')
subdir('runners')
subdir('tool_servers')
subdir('core')
subdir('core/saving')

# These are loaded when they are needed; see places/docker/curl.h.
library_dependencies += dependency('libarchive').partial_dependency(compile_args: true)
library_dependencies += dependency('libcurl').partial_dependency(compile_args: true)
library_dependencies += dependency('libzstd').partial_dependency(compile_args: true)
