import json
import struct

import msgpack
import numpy as np
import pytest

from cofpv_calib.lens import Lens
from cofpv_protocol.errors import CofpvError
from cofpv_vision.lens_file import lens_for_picture, read_lenses

MATRIX = [[900.0, 0, 805.0], [0, 902.0, 595.0], [0, 0, 1]]
FOUR, EIGHT = (0.04, -0.015, 0.001, 0.0), (-0.1, 0.02, 0.0, 0.0, 0.0, 0.01, 0.0, 0.0)
FISHEYE, PINHOLE, RATIONAL = (
    Lens(model, 1600, 1200, (900.0, 902.0), (805.0, 595.0), terms)
    for model, terms in (("equidistant", FOUR), ("pinhole", FOUR), ("pinhole", EIGHT))
)


def gyroflow(**more):
    parameters = {"RMS_error": 0.4, "camera_matrix": MATRIX, "distortion_coeffs": FOUR}
    return json.dumps({"calib_dimension": {"w": 1600, "h": 1200}, "fisheye_params": parameters, **more}).encode()


def kalibr(model, camera="cam0", size=(1600, 1200)):
    return (
        f"{camera}:\n  camera_model: pinhole\n  intrinsics: [900.0, 902.0, 805.0, 595.0]\n  distortion_model: {model}\n"
        f"  distortion_coeffs: {list(FOUR)}\n  resolution: {list(size)}\n  rostopic: /{camera}/image_raw\n"
    ).encode()


def pupil_core():
    sizes = {"(1632, 1224)": ("radial", (1632, 1224)), "(1600, 1200)": ("fisheye", (1600, 1200))}
    common = {"camera_matrix": MATRIX, "dist_coefs": [[term] for term in FOUR]}
    lenses = {name: common | {"cam_type": kind, "resolution": size} for name, (kind, size) in sizes.items()}
    return msgpack.packb({"version": 1, **lenses})


FILES = {
    "gyroflow.json": (gyroflow(distortion_model=None, digital_lens=None), FISHEYE),
    "gyroflow standard.json": (gyroflow(distortion_model="opencv_standard"), PINHOLE),
    "camchain.yaml": (kalibr("equidistant"), FISHEYE),
    "camchain of two.yaml": (kalibr("equidistant", size=(1632, 1224)) + kalibr("radtan", "cam1"), PINHOLE),
    "world.intrinsics": (pupil_core(), FISHEYE),
    "scene_camera.json": (
        json.dumps({"camera_matrix": MATRIX, "distortion_coefficients": [EIGHT], "serial_number": "1"}).encode(),
        RATIONAL,
    ),
    "calibration.bin": (struct.pack("<B6s17d660x", 1, b"123456", *np.ravel(MATRIX), *EIGHT), RATIONAL),
}


def lens(folder, name, content):
    (folder / name).write_bytes(content)
    return lens_for_picture(read_lenses(folder / name), name, 1600, 1200)


@pytest.mark.parametrize("name", FILES)
def test_another_programs_file_gives_its_lens(tmp_path, name):
    assert lens(tmp_path, name, FILES[name][0]) == FILES[name][1]


def test_a_lens_of_stored_pixels_fits_the_picture_with_square_ones():
    stored = Lens("pinhole", 1440, 1080, (750.0, 1000.0), (719.5, 539.5))
    shown = lens_for_picture([stored], "a.yaml", 1920, 1080)
    assert (*shown.focal_px, *shown.centre_px) == pytest.approx((1000, 1000, 959.5, 539.5))


ALIASES = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(15))
REFUSED = {
    "stretched view": gyroflow(digital_lens="gopro_superview"),
    "neither opencv_fisheye": gyroflow(distortion_model="poly3"),
    "2 of them are for pictures of 1600 × 1200": kalibr("radtan") + kalibr("radtan", "cam1"),
    "camera_model is not pinhole": kalibr("radtan").replace(b"pinhole", b"omni"),
    "not a list of numbers": f"{ALIASES}camera_matrix: {{data: {{deep: *a15}}}}".encode(),
    "nested too deeply": b"a: " + b"[" * 100,
    "DOCTYPE": b'<!DOCTYPE d [<!ENTITY e "ha">]><opencv_storage>&e;</opencv_storage>',
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_a_lens_is_refused_with_the_cause(tmp_path, cause):
    with pytest.raises(CofpvError, match=cause):
        lens(tmp_path, "lens.yaml", REFUSED[cause])
