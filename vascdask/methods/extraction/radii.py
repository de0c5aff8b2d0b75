"""The radii of the learned filter's vessels, from the image's own profile wherever that can be trusted."""


import numpy as np

from vascdask.methods.extraction import profiles
from vascdask.methods.extraction.skeleton import BlockContext, SkeletonGraph


def measure_radii(skeleton: SkeletonGraph, image: BlockContext) -> SkeletonGraph:
    probe = skeleton.replace_values(wall_distance=skeleton.radius)
    sections = profiles.measure_sections(probe, image)
    own, learned = profiles.section_radii(sections, probe, image), skeleton.radius[skeleton.chains.vertices]
    agrees = np.abs(np.log(own / learned)) < np.log(1.6)
    contrast = np.zeros(len(skeleton.key))
    contrast[skeleton.chains.vertices] = sections.peaks
    return skeleton.replace_values(
        radius=skeleton.scatter(np.where(agrees, own, learned), skeleton.radius), contrast=contrast
    )
