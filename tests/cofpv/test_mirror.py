import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cofpv.mount.mirror import one_is_mirrored
from cofpv_protocol.messages.measurements import Eyes, Scene


@pytest.mark.parametrize(
    ("shake_rad", "side", "mirrored"),
    [(0.2, 1, False), (0.2, -1, True), (0.0, -1, False)],
    ids=["as it is", "mirrored", "a still head cannot tell"],
)
def test_five_seconds_of_shaking_the_head_show_a_mirrored_camera(shake_rad, side, mirrored):
    measured, random = [], np.random.default_rng(0)
    for time_s in np.arange(150) / 30:
        yaw_rad = shake_rad * np.sin(3 * time_s)
        eyes = Eyes("open", (-side * np.sin(yaw_rad) + random.normal(0, 0.004), 0.1), 0.004)
        scene = Scene(tuple(Rotation.from_rotvec([0, yaw_rad, 0]).as_quat()), True)
        measured += [(round(time_s * 1e9), eyes), (round(time_s * 1e9), scene)]
    assert one_is_mirrored(measured) == mirrored
