# These two take libc's functions from the Python that loads them, all at once, and so have no
# sanitizers.
unlinked_c_args = ['-fno-sanitize=all', '-fno-stack-protector', '-U_FORTIFY_SOURCE']
unlinked_link_args = ['-nostdlib', '-s', '-fno-sanitize=all', '-Wl,-z,now', '-Wl,-z,noexecstack']
subdir('checkpoint')
subdir('termination')

subdir('bundled')
subdir('injected')
