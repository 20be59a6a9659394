import json

import cv2
import numpy as np
import pytest

from cofpv_calib.lens import Lens
from cofpv_protocol.errors import CofpvError
from cofpv_protocol.session import load_session
from cofpv_vision.lens_file import SUFFIXES, lens_text, read_lens
from cofpv_vision.scene import SceneTracker
from cofpv_vision.scene.optics import stated_lens

FISHEYE = Lens("equidistant", 1920, 1080, (900.0, 902.0), (969.5, 529.5), (0.04, -0.015, 0.0, 0.0))
PINHOLE = Lens("pinhole", 640, 480, (500.0, 501.0), (320.0, 240.0), (-0.1, 0.02, 0.0, 0.0, 0.0))
MATRIX = [[500, 0, 320], [0, 501, 240], [0, 0, 1]]
ROS = """image_width: 640
image_height: 480
camera_name: scene
camera_matrix:
  rows: 3
  cols: 3
  data: [500, 0, 320, 0, 501, 240, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.1, 2e-2, 0, 0, 0]
"""
ECHOED = """height: 480
width: 640
distortion_model: plumb_bob
d: [-0.1, 0.02, 0, 0, 0]
k: [500, 0, 320, 0, 501, 240, 0, 0, 1]
---
"""
SCRIPTED = json.dumps({"mtx": MATRIX, "dist": [PINHOLE.distortion], "image_size": [640, 480]}, indent="\t")


def session_with(folder, keys):
    tables = [f'[[wearer]]\nid = "{name}"\nface = "{name}.mp4"\nscene = "{name}s.mp4"\n{keys}\n' for name in "AB"]
    (folder / "session.toml").write_text("".join(tables))
    return load_session(folder)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("lens", [FISHEYE, PINHOLE])
def test_what_opencv_writes_is_read_back(tmp_path, lens, suffix):
    (tmp_path / "lens").write_text(lens_text(lens, suffix, 0.2))
    assert read_lens(tmp_path / "lens") == lens


@pytest.mark.parametrize(
    "text",
    [ROS, "\ufeff" + ROS.replace("\n", "\r\n"), "%YAML:1.0\n---\n" + ROS, ECHOED, SCRIPTED],
    ids=["ROS", "from Notepad", "OpenCV 4's header", "an echoed topic", "a tutorial's script"],
)
def test_other_tools_files_give_the_same_lens(tmp_path, text):
    (tmp_path / "lens").write_bytes(text.encode())
    assert read_lens(tmp_path / "lens") == PINHOLE


def test_the_fisheye_flag_of_opencvs_sample_is_heeded(tmp_path):
    storage = cv2.FileStorage(str(tmp_path / "out.xml"), cv2.FILE_STORAGE_WRITE)
    entries = {"image_width": 640, "image_height": 480, "fisheye_model": 1, "camera_matrix": np.array(MATRIX, float)}
    for key, value in {**entries, "distortion_coefficients": np.zeros((4, 1))}.items():
        storage.write(key, value)
    storage.release()
    assert read_lens(tmp_path / "out.xml").model == "equidistant"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no named entries"),
        ("<a><b>", "no element found"),
        ("[" * 5000, "nest"),
        (" " * 2**21, "over 1 MiB"),
        (ROS.replace("image_width", "breadth"), "image_width"),
        (ROS.replace("501", "nan"), "not a list of numbers"),
        (ROS.replace("-0.1", "-0,1"), "has 6 distortion_coefficients"),
        (ROS.replace("plumb_bob", "omni"), "distortion_model is none of"),
        (ROS.replace("distortion_model", "note").replace(", 0]", "]"), "fisheye's or a pinhole's"),
        (ROS.replace("-0.1", "-0.9"), "fold the picture"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "lens.yaml").write_text(text)
    with pytest.raises(CofpvError, match=f"lens.yaml.*{cause}"):
        read_lens(tmp_path / "lens.yaml")


def test_a_file_is_scaled_to_the_picture_but_not_to_another_shape(tmp_path):
    (tmp_path / "lenses").mkdir()
    (tmp_path / "lenses/a.yaml").write_text(lens_text(FISHEYE, ".yaml", 0.2))
    lens_for = stated_lens(session_with(tmp_path, r"scene_lens = 'lenses\a.yaml'"), "A")
    assert lens_for(960, 540) == Lens("equidistant", 960, 540, (450, 451), (484.5, 264.5), FISHEYE.distortion)
    with pytest.raises(CofpvError, match=r"1920 × 1080.*1440 × 1080"):
        lens_for(1440, 1080)


def test_a_named_model_takes_any_letter_case(tmp_path):
    lens = stated_lens(session_with(tmp_path, 'scene_lens = "PinHole"\nscene_fov_deg = 90'), "A")(640, 480)
    assert (lens.model, lens.focal_px[0]) == ("pinhole", pytest.approx(320))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("", "scene_fov_deg is missing"),
        ('scene_lens = "pinhole"\nscene_fov_deg = 180', "under 180°"),
        ('scene_lens = "wide"', "there is no file"),
    ],
)
def test_a_lens_that_cannot_work_is_refused_before_any_picture(tmp_path, keys, cause):
    session = session_with(tmp_path, keys)
    with pytest.raises(CofpvError, match=f'wearer "B".*{cause}'):
        SceneTracker.for_wearer(session, "B")
