"""The eye tracker on ordinary real pictures: clips of faces, and the MUCT photographs (Milborrow et al., 2010).

python -m benchmarks.eyes_webcam --clips VIDEO... --mediapipe path/to/python
python -m benchmarks.eyes_webcam --muct JPG_FOLDER muct76-opencv.csv

The clips have no truth. MediaPipe's face mesh (`mediapipe==0.10.21` and `av`, in an interpreter of their own) says
which frames are open, shut, and near the first pose.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from benchmarks.eyes_real import EYE_SPACING_MM, directions, read_picture
from benchmarks.sessions import print_table
from cofpv_protocol.messages import SECOND_NS
from cofpv_vision.eyes import EyeTracker, warm_up
from cofpv_vision.eyes.patches import pose_of, similarity
from cofpv_vision.picture import Picture

MESH = """
import sys, av, numpy, mediapipe
rows = []
with mediapipe.solutions.face_mesh.FaceMesh(refine_landmarks=True) as mesh, av.open(sys.argv[1]) as file:
    for frame in file.decode(video=0):
        faces = mesh.process(frame.to_ndarray(format="rgb24")).multi_face_landmarks
        points = [(point.x, point.y, point.z) for point in faces[0].landmark] if faces else [[numpy.nan] * 3] * 478
        rows.append(numpy.multiply(points, [frame.width, frame.height, frame.width]))
numpy.save(sys.argv[2], rows)
"""
# The mesh's landmarks.
CORNERS, IRISES, UPPER_LIDS, LOWER_LIDS = [33, 133, 362, 263], [468, 473], [159, 386], [145, 374]
RIGID = [*CORNERS, 168, 6, 197, 195, 5, 4, 234, 454, 127, 356, 10]
OPEN_SHARE, SHUT_SHARE = 0.65, 0.4  # of the clip's median opening
NEAR_DEG = 8
# LivePortrait's clips of people who look towards the lens, with the frames of a plain glance down (model-labelled).
INTO_LENS = {"d13": range(0), "d19": range(114, 132)}
SHOWINGS, SHOWING_NS = 6, 3 * SECOND_NS // 10  # of each photograph
CROP_MM, CROP_PX_PER_MM = 4, 10  # each way from a pupil


def mesh_of(clip, mediapipe):
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        subprocess.run([mediapipe, "-c", MESH, clip, file.name], check=True, capture_output=True)
        return np.load(file.name)


def clip_frames(clip, mesh):
    """A row a frame: what the mesh says of it, and what the tracker made of it."""
    found = np.isfinite(mesh[:, 0, 0])
    mesh = np.where(found[:, None, None], mesh, mesh[found][0])
    rigid = mesh[:, RIGID] - mesh[:, RIGID].mean(1, keepdims=True)
    turns = np.degrees([Rotation.align_vectors(points, rigid[0])[0].as_rotvec()[:2] for points in rigid])
    across = mesh[:, IRISES[1], :2] - mesh[:, IRISES[0], :2]
    down_per_mm = across[:, ::-1] * [-1, 1] * EYE_SPACING_MM / (across**2).sum(1, keepdims=True)
    heights_mm = np.einsum("flx,fx->fl", mesh[..., :2], down_per_mm)
    openings = heights_mm[:, LOWER_LIDS] - heights_mm[:, UPPER_LIDS]
    openings /= np.median(openings)

    tracker, measured, costs_ms = EyeTracker(), [], []
    with av.open(str(clip)) as file:
        for frame in file.decode(video=0):
            picture, start = Picture.from_frame(frame), time.process_time()
            measured.append(tracker.measure(picture, round(frame.time * SECOND_NS)))
            costs_ms.append(1000 * (time.process_time() - start))
    return pd.DataFrame(
        {
            "open": found & (openings.min(1) > OPEN_SHARE) & (np.hypot(*turns.T) < NEAR_DEG),
            "shut": found & (openings.max(1) < SHUT_SHARE),
            "height_deg": np.degrees(directions(measured)[:, 1]),
            "model": [eyes.model for eyes in measured],
            "ms": costs_ms,
        }
    )


def clip_row(name, frames):
    measured = frames.height_deg.notna()
    shares = measured[frames.open].mean(), f"{measured[frames.shut].sum()} of {frames.shut.sum()}"
    return [name, len(frames), *shares, int(frames.model.max()), frames.ms.mean()]


def wander_row(name, frames):
    """The 95th percentile of the height's distance from its median. It is an error only where the eyes kept still."""
    heights = (frames.height_deg, frames.height_deg.drop(INTO_LENS[name]))
    return [name, *((height - height.median()).abs().quantile(0.95) for height in heights)]


def muct_rows(photographs, marks):
    """The people with even numbers, in one light each, from the level, the upper and the lower camera."""
    table = pd.read_csv(marks, index_col="name")[["x31", "y31", "x36", "y36"]]
    table = table[table.index.str.match(r"i\d\d[02468].[ade]") & table.all(axis=1)]
    table = table[~(table.index.str[:4] + table.index.str[5]).duplicated()]
    misses_mm, crops = np.full((len(table), 2, 2), np.nan), {"ours": [], "the marks": []}
    for number, (name, row) in enumerate(table.iterrows()):
        tracker, picture, marked = EyeTracker(), read_picture(photographs / f"{name}.jpg"), row.to_numpy().reshape(2, 2)
        eyes = [tracker.measure(picture, showing * SHOWING_NS) for showing in range(SHOWINGS)][-1]
        if eyes.direction:
            found = np.array([eyes.left_px, eyes.right_px])
            misses_mm[number] = (found - marked) * EYE_SPACING_MM / np.linalg.norm(marked[1] - marked[0])
            for title, centres in (("ours", found), ("the marks", marked)):
                crops[title] += pupil_crops(picture, centres)
    measured = np.isfinite(misses_mm[:, 0, 0])
    yield "Measured; with spectacles", f"{measured.mean():.1%}; {measured[table.index.str[8] == 'g'].mean():.1%}"
    misses_mm = misses_mm[measured]
    lower_mm = np.median(misses_mm[..., 1])
    for title, misses in (("", misses_mm), (f", less {-lower_mm:.2f} mm in height", misses_mm - [0, lower_mm])):
        lengths = np.linalg.norm(misses, axis=2).mean(1)
        yield f"Median miss; share over 2 mm{title}", f"{np.median(lengths):.2f} mm; {(lengths > 2).mean():.1%}"
    for title, stack in crops.items():
        darkest_row = cv2.minMaxLoc(cv2.GaussianBlur(np.median(stack, axis=0), (0, 0), CROP_PX_PER_MM / 2))[2][1]
        yield f"The median picture's pupil, above {title}", f"{CROP_MM - darkest_row / CROP_PX_PER_MM:.1f} mm"


def pupil_crops(picture, centres_px):
    """The red plane, in which a brown iris is lighter than its pupil, about each centre."""
    side, crops = 2 * CROP_MM * CROP_PX_PER_MM + 1, []
    for middle_mm in (-EYE_SPACING_MM / 2, EYE_SPACING_MM / 2):
        to_picture = pose_of(centres_px) @ similarity(1 / CROP_PX_PER_MM, 0, middle_mm - CROP_MM, -CROP_MM)
        red = picture.crop_rgb(to_picture[:2], side, side)[..., 0]
        crops.append(red / red.mean())
    return crops


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clips", type=Path, nargs="+", default=[])
    parser.add_argument("--mediapipe", help="a Python interpreter that has MediaPipe")
    parser.add_argument("--muct", type=Path, nargs=2, metavar=("PHOTOGRAPHS", "MARKS"))
    options = parser.parse_args()
    if options.clips and not options.mediapipe:
        parser.error("--clips needs --mediapipe")
    cv2.setNumThreads(1)
    warm_up()
    if clips := {clip.stem: clip_frames(clip, mesh_of(clip, options.mediapipe)) for clip in options.clips}:
        rows = [clip_row(*named) for named in (*clips.items(), ("All", pd.concat(clips.values(), ignore_index=True)))]
        print_table(["Clip", "Frames", "Open ones measured", "Shut ones passed", "Restarts", "ms a frame"], rows)
        rows = [wander_row(name, frames) for name, frames in clips.items() if name in INTO_LENS]
        print_table(["Clip", "Wander °", "Without the glance °"], rows)
    if options.muct:
        print_table(["MUCT", "Result"], muct_rows(*options.muct))


if __name__ == "__main__":
    main()
