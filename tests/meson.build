subdir('fuzz')

cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  subdir_done()
endif

unshared_place = declare_dependency(
  link_with: static_library('unshared', 'harness/unshared_place.c', dependencies: internal_dep),
  link_args: '-Wl,--wrap=place_kind_for',
)
# The command, with that place to choose.
unshared_command = executable(
  'cellkeep-unshared',
  objects: command.extract_all_objects(recursive: false),
  dependencies: [servers_dep, cli_dependencies, unshared_place],
)

harness = declare_dependency(
  link_with: static_library(
    'harness',
    'harness/check.c',
    'harness/far_folders.c',
    'harness/file_tree.c',
    'harness/leftovers.c',
    'harness/main.c',
    'harness/options.c',
    'harness/processes.c',
    'harness/profile.c',
    'harness/random.c',
    'harness/scratch.c',
    'harness/session.c',
    c_args: [
      '-DCOMMAND_PATH="@0@"'.format(command.full_path()),
      '-DFILE_TREE_PATH="@0@"'.format(meson.current_source_dir() / 'harness/file_tree.py'),
      '-DUNSHARED_COMMAND_PATH="@0@"'.format(unshared_command.full_path()),
    ],
    dependencies: [internal_dep, cmocka],
  ),
  dependencies: [internal_dep, cmocka, unshared_place],
)

# The four executors, with both of Python's kernels.
host = ['bundled', 'ipykernel7', 'command']
docker = ['docker-bundled', 'docker-ipykernel', 'docker-command']
sandbox = ['sandbox-bundled', 'sandbox-ipykernel', 'sandbox-command']
unshared = ['unshared-bundled', 'unshared-ipykernel', 'unshared-command']

subdir('unit')
subdir('client')
subdir('executors')
subdir('soak')
subdir('formats')
