"""This machine's cores and memory, as Dask reads them from the system and from a container's limits."""

CLIENT_BYTES = 360 * 2**20  # the measured peak of the process that hands out the tasks


def core_count() -> int:
    from dask.system import CPU_COUNT

    return CPU_COUNT


def machine_bytes() -> int:
    """The memory that this process and its children may use. The first call imports distributed, which is slow."""
    from distributed.system import MEMORY_LIMIT

    return MEMORY_LIMIT


def worker_memory_limit(count: int) -> int:
    """The bytes for each of `count` workers: an equal share of the memory that the client leaves."""
    return max(machine_bytes() - CLIENT_BYTES, CLIENT_BYTES) // count
