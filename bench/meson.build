executable(
  'driver',
  'driver/crowd.c',
  'driver/main.c',
  'driver/single.c',
  include_directories: includes,
  dependencies: [cellkeep_dep, dependency('jansson')],
)
