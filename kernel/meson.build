# These two take libc's functions from the Python that loads them, all at once, and so have no
# sanitizers.
unlinked_c_args = ['-fno-sanitize=all', '-fno-stack-protector', '-U_FORTIFY_SOURCE']
unlinked_link_args = ['-nostdlib', '-s', '-fno-sanitize=all', '-Wl,-z,now', '-Wl,-z,noexecstack']
subdir('checkpoint')
subdir('termination')

bundled_kernel = files(
  'cellkeep_kernel/__init__.py',
  'cellkeep_kernel/__main__.py',
  'cellkeep_kernel/front/__init__.py',
  'cellkeep_kernel/front/capture.py',
  'cellkeep_kernel/front/checkpoints.py',
  'cellkeep_kernel/front/forking.py',
  'cellkeep_kernel/front/front.py',
  'cellkeep_kernel/front/hazards.py',
  'cellkeep_kernel/front/main_loop.py',
  'cellkeep_kernel/front/memory.py',
  'cellkeep_kernel/front/notes.py',
  'cellkeep_kernel/front/paused.py',
  'cellkeep_kernel/front/pressure.py',
  'cellkeep_kernel/front/protection.py',
  'cellkeep_kernel/front/resources/__init__.py',
  'cellkeep_kernel/front/resources/descriptors.py',
  'cellkeep_kernel/front/resources/events.py',
  'cellkeep_kernel/front/resources/files.py',
  'cellkeep_kernel/front/resources/mappings.py',
  'cellkeep_kernel/front/resources/pipes.py',
  'cellkeep_kernel/front/resources/regions.py',
  'cellkeep_kernel/front/resources/revival.py',
  'cellkeep_kernel/front/resources/sockets.py',
  'cellkeep_kernel/front/session.py',
  'cellkeep_kernel/front/snapshot.py',
  'cellkeep_kernel/front/wire.py',
  'cellkeep_kernel/front/work_dir.py',
  'cellkeep_kernel/launch.py',
  'cellkeep_kernel/shared/__init__.py',
  'cellkeep_kernel/shared/packet_socket.py',
  'cellkeep_kernel/shared/system.py',
  'cellkeep_kernel/worker/__init__.py',
  'cellkeep_kernel/worker/channel.py',
  'cellkeep_kernel/worker/charts.py',
  'cellkeep_kernel/worker/databases.py',
  'cellkeep_kernel/worker/event_loop.py',
  'cellkeep_kernel/worker/exiting.py',
  'cellkeep_kernel/worker/failures.py',
  'cellkeep_kernel/worker/imports.py',
  'cellkeep_kernel/worker/long_errors.py',
  'cellkeep_kernel/worker/magics.py',
  'cellkeep_kernel/worker/moved_databases.py',
  'cellkeep_kernel/worker/notebook.py',
  'cellkeep_kernel/worker/pausing.py',
  'cellkeep_kernel/worker/pools.py',
  'cellkeep_kernel/worker/queries.py',
  'cellkeep_kernel/worker/semaphores.py',
  'cellkeep_kernel/worker/shell.py',
  'cellkeep_kernel/worker/streams.py',
  'cellkeep_kernel/worker/termination.py',
  'cellkeep_kernel/worker/tools.py',
  'cellkeep_kernel/worker/variables.py',
  'cellkeep_kernel/worker/waking.py',
  'cellkeep_kernel/worker/worker.py',
)

# Sent to a kernel, bundled or stock, whose caller has tools.
tools_package = files(
  '_cellkeep_tools/__init__.py',
  '_cellkeep_tools/calls.py',
  '_cellkeep_tools/functions.py',
)

saving_package = files(
  '_cellkeep_saving/__init__.py',
  '_cellkeep_saving/definitions.py',
  '_cellkeep_saving/isolation.py',
  '_cellkeep_saving/layout.py',
  '_cellkeep_saving/pickling.py',
  '_cellkeep_saving/rebuild.py',
  '_cellkeep_saving/resume.py',
  '_cellkeep_saving/salvage.py',
  '_cellkeep_saving/save.py',
  '_cellkeep_saving/surroundings.py',
)
