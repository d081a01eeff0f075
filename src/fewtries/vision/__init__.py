"""Finding a coloured object in RGB-D frames, and its flights in a recording, on OpenCV."""

from fewtries.vision.footage import track, write_flights
from fewtries.vision.tags import Pose, find_tag, mean_pose
from fewtries.vision.tracker import Tracker

__all__ = ["Pose", "Tracker", "find_tag", "mean_pose", "track", "write_flights"]
