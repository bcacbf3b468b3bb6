for_system = not get_option('python')

version_script = meson.current_source_dir() / 'cellkeep.sym'
shared = shared_library(
  'cellkeep',
  link_whole: internal_library,
  dependencies: library_dependencies,
  link_args: '-Wl,--version-script=' + version_script,
  link_depends: version_script,
  # The first number is the soname's. A wheel cannot hold the links that come with a version.
  kwargs: for_system ? {'version': meson.project_version()} : {},
  install: for_system,
)
cellkeep_dep = declare_dependency(link_with: shared, include_directories: '../include')
if not for_system
  subdir_done()
endif

# An archive's hidden symbols still collide with a program's own. Once the objects are joined into
# one, they can be made local.
if cc.get_id() == 'gcc'
  machine_code = ['-flinker-output=nolto-rel']
else
  machine_code = get_option('b_lto') ? ['-flto'] : []
endif
joined = custom_target(
  input: internal_library,
  output: 'joined.o',
  command: [
    cc.cmd_array(),
    ['-r', '-nostdlib', machine_code, '-o', '@OUTPUT@'],
    ['-Wl,--whole-archive', '@INPUT@', '-Wl,--no-whole-archive'],
  ],
)
sealed = custom_target(
  input: joined,
  output: 'cellkeep.o',
  command: [
    find_program('objcopy'),
    ['--localize-hidden', '--wildcard', '--keep-global-symbol=cellkeep_*'],
    ['@INPUT@', '@OUTPUT@'],
  ],
)
static = static_library('cellkeep', sealed, link_language: 'c', pic: true, install: true)

if get_option('default_library') == 'static'
  cellkeep_dep = declare_dependency(
    link_with: static,
    include_directories: '../include',
    dependencies: library_dependencies,
  )
endif
meson.override_dependency('cellkeep', cellkeep_dep)

install_headers('../include/cellkeep.h')
import('pkgconfig').generate(
  name: 'cellkeep',
  description: 'Run code block by block in a live Jupyter kernel, on the host, in a sandbox, a container or a Pod',
  libraries: ['-L${libdir}', '-lcellkeep'],
  libraries_private: library_dependencies,
)

# These are made from the command's own help, which a cross build may have no way to run.
if not meson.is_subproject() and meson.can_run_host_binaries()
  data = get_option('datadir')
  custom_target(
    'manual',
    input: 'manual/generate.py',
    depend_files: files(
      'manual/cellkeep.1.in',
      'manual/completion.py',
      'manual/man.py',
      'manual/usage.py',
    ),
    output: ['cellkeep.1', 'cellkeep.bash', '_cellkeep', 'cellkeep.fish'],
    command: [find_program('python3'), '-B', '@INPUT@', command, meson.project_version(), '@OUTDIR@'],
    install: true,
    install_dir: [
      get_option('mandir') / 'man1',
      data / 'bash-completion/completions',
      data / 'zsh/site-functions',
      data / 'fish/vendor_completions.d',
    ],
  )
endif
