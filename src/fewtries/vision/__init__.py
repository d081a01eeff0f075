"""Finding a coloured object in RGB-D frames, on OpenCV."""

from fewtries.vision.tracker import Tracker

__all__ = ["Tracker"]
