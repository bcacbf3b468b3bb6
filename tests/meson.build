subdir('fuzz')

cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  subdir_done()
endif

harness = declare_dependency(
  link_with: static_library(
    'harness',
    'harness/check.c',
    'harness/leftovers.c',
    'harness/main.c',
    'harness/options.c',
    'harness/processes.c',
    'harness/profile.c',
    'harness/random.c',
    'harness/scratch.c',
    'harness/session.c',
    c_args: '-DCOMMAND_PATH="@0@"'.format(command.full_path()),
    dependencies: [internal_dep, cmocka],
  ),
  dependencies: [internal_dep, cmocka],
)

# The four executors, with both of Python's kernels.
host = ['bundled', 'ipykernel7', 'command']
docker = ['docker-bundled', 'docker-ipykernel', 'docker-command']

subdir('unit')
subdir('client')
subdir('executors')
subdir('soak')
subdir('formats')
