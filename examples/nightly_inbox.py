"""What a facility's nightly pass does: two good stacks and a damaged one. Writes into the current folder.

From cron, the same is:  0 20 * * *  vascdask ingest /srv/inbox -o /srv/archive
"""

from pathlib import Path

import tifffile

import vascdask

inbox = Path("inbox")
inbox.mkdir()
for seed in (1, 2):
    phantom = vascdask.synth(f"phantom{seed}", shape=(48, 64, 64), seed=seed)
    tifffile.imwrite(inbox / f"mouse{seed}.tif", phantom.image)
(inbox / "mouse3.tif").write_bytes((inbox / "mouse1.tif").read_bytes()[:5000])
(inbox / "vascdask.toml").write_text(f'voxel-size = {list(phantom.voxel_size)}\nexports = ["graphml"]\n')

tonight = vascdask.ingest(inbox, "archive", settle_seconds=0, workers=1)
print("done:", tonight.done, "failed:", tonight.failed)

tomorrow = vascdask.ingest(inbox, "archive", settle_seconds=0)
print("done again:", tomorrow.done)

print(vascdask.status("archive")[["dataset", "state", "result"]])
print("open archive/index.html, or archive/cohort.csv")
