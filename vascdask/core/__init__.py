"""What every other folder builds on: boxes and halos, the JIT decorators, storage, leases and CSV sheets."""
