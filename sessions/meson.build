sessions_library = static_library(
  'cellkeep-sessions',
  'listings.c',
  dependencies: internal_dep,
)
sessions_dep = declare_dependency(link_with: sessions_library, dependencies: internal_dep)
