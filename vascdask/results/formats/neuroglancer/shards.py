"""Neuroglancer's sharded format, which holds millions of small records in a few files, by their ids."""

from typing import Any

import numpy as np

from vascdask.core.storage import StorePath
from vascdask.results.formats.spool import Spool

PRESHIFT_BITS = 9  # 512 consecutive ids share a minishard, whose index of 12 kB is read to find any of them
MINISHARD_BITS = 7  # so a shard has 65,536 consecutive ids


def write_shards(ids: np.ndarray, records: Spool, folder: StorePath) -> dict[str, Any]:
    """Store record i under `ids[i]`. Returns the specification that a reader needs."""
    shard_bits = (len(ids) >> (PRESHIFT_BITS + MINISHARD_BITS)).bit_length()
    hashes = ((ids >> PRESHIFT_BITS) % 2 ** (MINISHARD_BITS + shard_bits)).astype(np.uint32)
    order = np.lexsort((ids, hashes))
    starts = np.searchsorted(hashes[order], np.arange(2 ** (MINISHARD_BITS + shard_bits) + 1))
    for shard in np.unique(hashes >> MINISHARD_BITS).tolist():
        ranges, written = np.zeros((2**MINISHARD_BITS, 2), "<u8"), 0  # offsets count from the end of these
        with (folder / f"{shard:0{-(-shard_bits // 4)}x}.shard").open_to_write() as file:
            file.seek(ranges.nbytes)
            for minishard, number in enumerate(range(shard << MINISHARD_BITS, (shard + 1) << MINISHARD_BITS)):
                rows = order[starts[number] : starts[number + 1]]
                # Each id as a step from the last, each record's gap after the last, and its size.
                index = np.zeros((3, len(rows)), "<u8")
                index[0], index[1, :1], index[2] = (
                    np.diff(ids[rows], prepend=np.uint64(0)),
                    written,
                    records.sizes(rows),
                )
                file.writelines(records.read(rows))
                file.write(index.tobytes())
                written = file.tell() - ranges.nbytes
                ranges[minishard] = written - index.nbytes, written
            file.seek(0)
            file.write(ranges.tobytes())
    bits = {"preshift_bits": PRESHIFT_BITS, "minishard_bits": MINISHARD_BITS, "shard_bits": shard_bits}
    return {"@type": "neuroglancer_uint64_sharded_v1", "hash": "identity", **bits}
