"""Make the manual's pictures, from seeded phantoms: python manual/pictures/make.py [NAME ...]

Each function that a topic lists in PICTURES returns one picture, and gives it its name. `report` needs Chromium.
"""

import sys
from pathlib import Path

import correcting
import diagrams
import measuring
import screenshot
import tracing
import vessel_types
from drawing import save

FOLDER = Path(__file__).parents[2] / "docs" / "pictures"
TOPICS = (diagrams, tracing, correcting, measuring, vessel_types, screenshot)
PICTURES = {draw.__name__.replace("_", "-"): draw for topic in TOPICS for draw in topic.PICTURES}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PICTURES):
        sys.exit(f"there is no picture named {unknown.pop()}; choose from {', '.join(PICTURES)}")
    for name in sys.argv[1:] or PICTURES:
        file = save(PICTURES[name](), FOLDER / name)
        print(f"{file.name}: {file.stat().st_size / 1000:.0f} kB")
