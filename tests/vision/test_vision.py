import json

import cv2
import numpy as np
import pytest
from commands import fewtries
from rosbags.rosbag1 import Writer
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from benchmarks import lab
from fewtries import vision

MATRIX = lab.CAMERA.matrix


def frame(point):
    rgb, depth = next(lab.film(np.array([point]), np.random.default_rng(0)))
    return rgb, depth / 1000


def test_a_ball_is_found_at_its_centre_and_never_guessed():
    rgb, depth = frame(point := [0.2, -1.2, 1.2])
    seen = (point - lab.CAMERA.eye) @ lab.CAMERA.axes
    pixel = (MATRIX @ seen / seen[2])[:2].round()
    tracker = vision.Tracker.pick(MATRIX, rgb, pixel, size=2 * lab.BALL.radius)
    rgb[5:8, 5:8] = lab.RED  # a smaller patch of the same colour
    assert tracker(rgb, depth) == pytest.approx(seen, abs=0.005)
    assert np.isnan(tracker(rgb, depth * 0)).all()
    rgb[:, : int(pixel[0]) + 2] = 0
    assert np.isnan(tracker(rgb, depth)).all()
    with pytest.raises(ValueError, match="aligned"):
        tracker(rgb, depth[::2])


@pytest.mark.parametrize("number", [1, 5])
def test_a_coloured_object_is_located_in_a_real_frame(data, number):
    stored, info = np.load(data / "rgbd/data.npz"), (data / "rgbd/camera_info.json").read_text()
    rgb, depth, mask = stored["rgb"], stored["depth"], stored["masks"][number] == 1
    deep = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3)
    matrix = json.loads(info)["K"]
    tracker = vision.Tracker.pick(matrix, rgb, np.unravel_index(deep.argmax(), deep.shape)[::-1])
    x, y, z = tracker.matrix @ tracker(rgb, depth)
    assert mask[round(y / z), round(x / z)]
    assert z == pytest.approx(np.nanmedian(depth[mask]), abs=0.02)


@pytest.mark.parametrize(
    ("label", "reference"), [(-60, -62.25), (-30, -30.01), (0, -1.29), (30, 26.59), (60, 57.08)]
)
def test_real_photos_give_their_tags_yaw(data, label, reference):
    """`reference` is what the AprilTag library finds, through pupil-apriltags."""
    photo = cv2.imread(data / f"apriltag/test_image_rotation_{label}.png")[..., ::-1].copy()
    matrix = np.array([[329.873, 0, 528], [0, 332.946, 396], [0, 0, 1]])
    x, _, z = vision.find_tag(photo, matrix, 0.065).axes[:, 2]
    assert np.degrees(np.arctan2(x, -z)) == pytest.approx(reference, abs=0.3)
    assert np.degrees(np.arctan2(x, -z)) == pytest.approx(label, abs=3.5)


def official(code):
    """A tag from its code in the AprilTag project's tag36h11.c: nine bits for each quarter turn."""
    cells, bits = np.zeros((8, 8), np.uint8), iter(f"{code:036b}")
    for _ in range(4):
        for row, column in [(r, c) for r in (1, 2, 3) for c in range(r, 7 - r)]:
            cells[row, column] = 255 * int(next(bits))
        cells = np.rot90(cells)
    return np.pad(cells, 2, constant_values=255).repeat(20, axis=0).repeat(20, axis=1)


@pytest.mark.parametrize("code", [0xD7E00984B, 0xDDA664CA7, 0x05DA29225])
@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("flipped", [False, True])
def test_an_official_tag_has_x_to_its_right_and_y_to_its_top(code, turns, flipped, monkeypatch):
    if flipped:  # Versions of OpenCV hold the family either way up.
        family = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_APRILTAG_36h11)
        family.bytesList = np.roll(family.bytesList.reshape(-1, 4, 5), 2, 1).reshape(-1, 5, 4)
        monkeypatch.setattr(cv2.aruco, "getPredefinedDictionary", lambda _: family)
    rgb = np.dstack([np.rot90(official(code), turns)] * 3)
    pose = vision.find_tag(rgb, np.array([[400, 0, 119.5], [0, 400, 119.5], [0, 0, 1]]), 0.16)
    turned = Rotation.from_euler("z", turns * np.pi / 2).as_matrix()
    assert pose.axes == pytest.approx(np.diag([1, -1, -1]) @ turned, abs=0.02)
    assert pose.origin == pytest.approx([0, 0, 0.4], abs=0.001)


def test_poses_on_both_sides_of_a_half_turn_average_to_it():
    poses = [vision.Pose(Rotation.from_euler("z", a).as_matrix(), np.zeros(3)) for a in (3.1, -3.1)]
    assert vision.mean_pose(poses).axes == pytest.approx(np.diag([-1, -1, 1]))


def test_footage_of_hand_throws_alone_teaches_the_arm(tmp_path):
    truth = lab.record(tmp_path / "footage", throws=10, seed=0)
    options = f"--tag {lab.TAG} --size 0.0427 --colour 220 40 30".split()
    assert "--rate" in fewtries("track", "footage", *options, status=2, cwd=tmp_path).stderr
    assert "found: 10" in fewtries("track", "footage", *options, "--rate", 60, cwd=tmp_path).stdout
    assert cv2.VideoCapture(str(tmp_path / "flights.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == len(
        truth
    )
    table = np.loadtxt(tmp_path / "flights.csv", delimiter=",", skiprows=1)
    assert np.abs(table[:, 2:5] - truth[np.rint(table[:, 1] * 60).astype(int)]).max() < 0.01
    learned = fewtries(
        "learn", "toss-prompt", "--logs", "flights.csv", "--out", "run", cwd=tmp_path
    )
    assert "from all recorded ones" in learned.stdout
    assert json.loads(fewtries("test", tmp_path / "run", "--json").stdout)["success_rate"] >= 0.9


def test_a_bag_gives_the_flights_too_even_with_realsenses_extra_bytes(tmp_path):
    store, rng = get_typestore(Stores.ROS1_NOETIC), np.random.default_rng(0)
    types, truth = store.types, lab.path(1, rng)
    image, info = "sensor_msgs/msg/Image", "sensor_msgs/msg/CameraInfo"
    with Writer(tmp_path / "throws.bag") as bag:
        topics = [
            ("/camera/color/image", image),
            ("/camera/depth/image", image),
            ("/camera/color/info", info),
        ]
        colour, depth, lens = (bag.add_connection(*topic, typestore=store) for topic in topics)
        bag.add_connection("/camera/aligned_depth/image", image, typestore=store)  # It stays empty.
        for i, pictures in enumerate(lab.film(truth, rng)):
            time = 10**9 + i * 10**9 // 60
            header = types["std_msgs/msg/Header"](
                i, types["builtin_interfaces/msg/Time"](*divmod(time, 10**9)), ""
            )
            for topic, pixels, encoding in [
                (colour, pictures[0][..., ::-1], "bgr8"),
                (depth, pictures[1], "16UC1"),
            ]:
                raw = np.frombuffer(pixels.tobytes(), np.uint8)
                message = types[image](header, 480, 640, encoding, 0, len(raw) // 480, raw)
                bag.write(topic, time, bytes(store.serialize_ros1(message, image)) + b"\0" * 4)
        roi = types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
        message = types[info](
            header, 480, 640, "", np.zeros(5), MATRIX.ravel(), np.zeros(9), np.zeros(12), 0, 0, roi
        )
        bag.write(lens, time, store.serialize_ros1(message, info))
    flights = vision.track(tmp_path / "throws.bag", lab.TAG, 0.0427, colour=lab.RED)
    assert len(flights) == 1 and lab.error(flights, truth) < 0.01
