cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  subdir_done()
endif

harness = declare_dependency(
  link_with: static_library(
    'harness',
    'harness/check.c',
    'harness/main.c',
    'harness/options.c',
    'harness/profile.c',
    'harness/random.c',
    'harness/scratch.c',
    dependencies: [internal_dep, cmocka],
  ),
  dependencies: [internal_dep, cmocka],
)

subdir('unit')
if import('fs').exists('formats/meson.build')
  subdir('formats')
endif
