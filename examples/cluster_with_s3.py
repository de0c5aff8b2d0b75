"""Trace a volume from S3 to S3 on a Dask cluster, whose workers share no disk.

    VASCDASK_BUCKET=s3://my-bucket/trial python cluster_with_s3.py

Every process takes its credentials from its own environment. With no DASK_SCHEDULER_ADDRESS, workers start here.
"""

import os

import vascdask

bucket = os.environ["VASCDASK_BUCKET"]
cluster = {"scheduler": address} if (address := os.environ.get("DASK_SCHEDULER_ADDRESS")) else {"workers": 2}

vascdask.synth(f"{bucket}/phantom", shape=(48, 96, 96))  # a stand-in for your own volume

result = vascdask.run(f"{bucket}/phantom/image.ome.zarr", f"{bucket}/result", chunk=64, progress=True, **cluster)

print(f"{len(result.segments)} segments from {result.summary['chunk_count']} chunks, in {result.folder}")
