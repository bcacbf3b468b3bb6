shared = shared_library(
  'cellkeep',
  link_whole: internal_library,
  dependencies: library_dependencies,
)
cellkeep_dep = declare_dependency(link_with: shared, include_directories: '../include')
