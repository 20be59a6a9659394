"""Cameras' settings under which a pixel no longer stands for one direction from the camera's body."""

from cofpv_nodes.media import gopro
from cofpv_nodes.media.video import Video
from cofpv_protocol.errors import CofpvError


def warping(video: Video, worn: bool = True) -> str:
    """Those that the files admit to, by name. Stabilisation has nothing to do in a camera that is not `worn`."""
    kinds = (gopro.stabilisation, gopro.stretch) if worn else (gopro.stretch,)
    return " and ".join(dict.fromkeys(name for kind in kinds for path in video.paths if (name := kind(path))))


def refuse_warped(video: Video, worn: bool = True) -> None:
    if settings := warping(video, worn):
        raise CofpvError(
            f"{video.paths[0].name} was recorded with {settings} on, which moves things in the picture, so gaze would "
            "be wrong. Record with stabilisation off, in the Wide or Linear view. To analyse the others without this "
            "camera, take out its table and list its person's id under unmeasured."
        )
