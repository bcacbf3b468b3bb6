if not get_option('python')
  subdir_done()
endif

python = import('python').find_installation(pure: get_option('client'))
install_subdir(
  'cellkeep',
  install_dir: python.get_install_dir(),
  exclude_directories: ['__pycache__', '_remote/__pycache__', 'autogen/__pycache__'],
)
# The binding encodes values as a kernel does.
install_subdir(
  '../kernel/injected/_cellkeep_values',
  install_dir: python.get_install_dir(),
  exclude_directories: ['__pycache__'],
)
subdir('_cellkeep')
