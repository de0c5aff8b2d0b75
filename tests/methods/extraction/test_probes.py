from dataclasses import replace

import numpy as np

from vascdask.core.boxes import Box
from vascdask.methods.contrast_map import contrast_map_of_mask, vessel_bits
from vascdask.methods.extraction import probes
from vascdask.methods.extraction.sight import Sight
from vascdask.methods.extraction.skeleton import BlockContext
from vascdask.methods.image_model import Calibration


def test_a_packed_mask_reads_as_its_contrast_map_does():
    rng, box, size = np.random.default_rng(0), Box.of((6, 7, 21), (2, 3, 5)), (2.0, 1.0, 0.5)
    codes = contrast_map_of_mask(rng.random(box.shape) < 0.5)
    plain = BlockContext(codes, box, Sight.of_box(box), (40, 40, 40), Calibration(size), box)
    packed = replace(plain, contrast_map=vessel_bits(codes), is_packed=True)
    points = rng.uniform(box.grown(2).start, box.grown(2).stop, (500, 3)) * size
    assert (probes.contrasts_at(packed.sampler, points) == probes.contrasts_at(plain.sampler, points)).all()
    assert all(probes.code_at(packed.sampler, tuple(p)) == probes.code_at(plain.sampler, tuple(p)) for p in points)
    part = Box((3, 4, 8), (5, 9, 25))
    assert (packed.codes_in(part) == codes[part.within(box)]).all()
