project(
  'cellkeep',
  'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

if get_option('client')
  subdir('python')
  subdir_done()
endif

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DCELLKEEP_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wmissing-prototypes',
    '-Wno-missing-field-initializers',
    '-Wvla',
  ),
  language: 'c',
)
if get_option('bundled')
  add_project_arguments('-DCELLKEEP_BUNDLED', language: 'c')
endif
includes = include_directories('.', 'include')

# The oldest libraries that will do. docs/guides/installing.md lists the same.
foreach name, version : {
  'jansson': '2.13',
  'libzmq': '4.3.4',
  'libsodium': '1.0.18',
  'yaml-0.1': '0.2.2',
  'libcurl': '7.66',
  'libarchive': '3.4',
  'libzstd': '1.4',
  'libcrypto': '3.0',
  'libedit': '3.1',
  'libmicrohttpd': '0.9.75',
}
  dependency(name, version: '>=' + version)
endforeach
# These two have no pkg-config file.
foreach library, check : {
  'glibc 2.34': ['features.h', '__GLIBC_PREREQ(2, 34)'],
  'libunistring 0.9.10': ['unistring/version.h', '_LIBUNISTRING_VERSION >= 0x00090A'],
}
  code = '#include <@0@>\n_Static_assert(@1@, "");'.format(check[0], check[1])
  if not cc.compiles(code, name: library + ' or later')
    error('cellkeep needs the development files of', library, 'or later')
  endif
endforeach

subdir('support')
library_sources = []
library_dependencies = support_dependencies
subdir('stream')
subdir('filetree')
subdir('kernel_client')
subdir('kernel')
subdir('supervisor')
subdir('executors')
subdir('formats')

# The library with its private names in reach, for tests. packaging/ makes the public ones from it.
internal_library = static_library(
  'cellkeep-internal',
  library_sources,
  support_sources,
  include_directories: includes,
  dependencies: library_dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
internal_dep = declare_dependency(
  link_with: internal_library,
  include_directories: includes,
  dependencies: library_dependencies,
)

subdir('sessions')
subdir('servers')
subdir('cli')
command = executable(
  'cellkeep',
  cli_sources,
  dependencies: [servers_dep, cli_dependencies],
  install: not get_option('python'),
)
subdir('packaging')
subdir('python')
if get_option('tests') and not meson.is_subproject()
  subdir('examples')
  subdir('tests')
  subdir('bench')
endif
