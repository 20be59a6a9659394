"""The figures of shares: who looks at whom, mutual gaze, roles and turn changes."""

import numpy as np
import pandas as pd

from cofpv_analysis.report.drawing import MUTED, WIDTH, Drawing, Scale, axes, text_width
from cofpv_analysis.statistics import TURN_WINDOW_S
from cofpv_analysis.style import INK, ink_on
from cofpv_protocol.messages.results import AWAY

GROUP = "Group"
BAR, ROW = 22, 27
ROLE_COLOURS = {
    "speaker": "#b4461e",
    "listener": "#3f7cac",
    "object": "#8a6a4b",
    "away": "#d3d7dd",
    "unheard": "#f0b8a8",
}
ROLE_WORDS = {
    "speaker": "a speaker",
    "listener": "a listener",
    "object": "a screen or object",
    "away": "away",
    "unheard": "someone whose speech is unknown",
}

Bar = tuple[str, dict[str, float], str]  # its name, its shares, and a note at its end


def name_room(names: list[str]) -> float:
    return min(max(map(text_width, [*names, GROUP])), 150) + 12


def gaze_shares(shares: pd.DataFrame, colours: dict[str, str]) -> str:
    drawing = Drawing("Who looks at whom")
    bars = _bars(shares, "gazee")
    left = name_room([name for name, *_ in bars])
    y = _stack(drawing, left, WIDTH - left - 80, 4, bars, colours, named=True)
    told = shares.groupby("gazee").seconds.count()
    legend = {name if told[name] else f"{name} (unknown)": colours[name] for name in colours if name in told}
    return drawing.svg(drawing.legend(left, y + 14, legend))


def role_shares(shares: pd.DataFrame) -> str:
    drawing = Drawing("Gaze while speaking and while listening")
    left = name_room(list(shares.wearer.unique()))
    panel = (WIDTH - left) / 2
    for place, (role, rows) in enumerate(shares.groupby("role", sort=False)):
        mean = rows.groupby("target", sort=False).share.mean().dropna()
        bars = [(GROUP, {str(target): share for target, share in mean.items()}, "mean"), *_bars(rows, "target")]
        drawing.text(left + place * panel, 10, f"While {role}", font_weight="bold")
        y = _stack(drawing, left + place * panel, panel - 80, 24, bars, ROLE_COLOURS, with_names=place == 0)
    seen = {"speaker", "listener", AWAY, *shares.target[shares.seconds > 0]}
    legend = {ROLE_WORDS[target]: colour for target, colour in ROLE_COLOURS.items() if target in seen}
    return drawing.svg(drawing.legend(left, y + 14, legend))


def mutual_gaze(pairs: pd.DataFrame) -> str:
    """A triangle with a cell for each pair."""
    drawing = Drawing("Mutual gaze")
    firsts, seconds = list(pairs.person.unique()), list(pairs.other.unique())
    left = name_room(seconds)
    width, height = min(150, (WIDTH - left) / max(len(firsts), 1)), 58
    most = max(pairs.share.fillna(0).max(), 1e-9)
    for place, (first, second) in enumerate(zip(firsts, seconds, strict=True)):
        drawing.text(left + (place + 0.5) * width, len(seconds) * height + 12, first, "middle", width - 4)
        drawing.text(left - 8, (place + 0.5) * height, second, "end", left - 12)
    for pair in pairs.to_dict("records"):
        x, y = left + firsts.index(pair["person"]) * width, seconds.index(pair["other"]) * height
        weight = np.nan_to_num(pair["share"]) / most
        fill = (
            "#" + bytes(round(pale + (deep - pale) * weight) for pale, deep in ((240, 20), (245, 90), (250, 150))).hex()
        )
        drawing.box(x + 1, y + 1, width - 2, height - 2, fill, rx="4")
        middle, ink = x + width / 2, ink_on(fill)
        if not pair["known_s"]:
            drawing.text(middle, y + height / 2, "unknown", "middle", fill=MUTED)
            continue
        episodes = f"{pair['count']} × {pair['mean_s']:.1f} s" if pair["count"] else "never"
        episodes = "began earlier" if pair["seconds"] and not pair["count"] else episodes
        drawing.text(middle, y + 21, f"{pair['share']:.1%}", "middle", fill=ink, font_size="15", font_weight="bold")
        drawing.text(middle, y + 40, episodes, "middle", fill=ink, font_size="11")
    return drawing.svg(len(seconds) * height + 26)


def turn_gaze(table: pd.DataFrame) -> str:
    drawing = Drawing("Gaze around turn changes")
    table = table[table.groupby("who").known.transform("sum") > 0]
    for place, (title, rows) in enumerate(table.groupby(table.who == "others")):
        left = 44 + place * WIDTH / 2
        x, y = Scale(-TURN_WINDOW_S, TURN_WINDOW_S, left, left + WIDTH / 2 - 70), Scale(0, 100, 220, 30)
        drawing.text(left, 10, "The other listeners" if title else "The two speakers", font_weight="bold")
        axes(drawing, x, y, "seconds from the new speaker's start", "%", ticks=6)
        drawing.line([(x(0), y.start), (x(0), y.end)], INK, stroke_dasharray="3 3")
        legend = {}
        for (who, whom), curve in rows.groupby(["who", "looks_at"], sort=False):
            colour = ROLE_COLOURS["speaker" if whom == "new speaker" else "listener"]
            drawing.line(zip(map(x, curve.time_s), map(y, 100 * curve.share), strict=True), colour, 2.2)
            legend[f"{who} at {whom}"] = colour
        drawing.legend(left, 272, legend)
    return drawing.svg(286)


def _bars(shares: pd.DataFrame, part: str) -> list[Bar]:
    return [
        (str(wearer), dict(rows[[part, "share"]].dropna().itertuples(index=False)), f"of {known_s:.0f} s")
        for wearer, rows in shares.groupby("wearer", sort=False)
        for known_s in rows.known_s[:1]
    ]


def _stack(
    drawing: Drawing,
    left: float,
    width: float,
    y: float,
    bars: list[Bar],
    colours: dict[str, str],
    named: bool = False,
    with_names: bool = True,
) -> float:
    """Draws a bar in each row from `y` down, and returns where they end."""
    for name, shares, note in bars:
        x, middle = left, y + BAR / 2
        if with_names:
            drawing.text(left - 8, middle, name, "end", left - 12)
        if not shares:
            drawing.box(left, y, width, BAR, "none", stroke="#c5cbd3", stroke_dasharray="3 3")
            drawing.text(left + 8, middle, "not known", fill=MUTED)
        for part, share in shares.items():
            drawing.box(x, y, share * width, BAR, colours[part], f"{name} at {part}: {share:.1%}", stroke="#fff")
            labels = [f"{part} {share:.0%}"] * named + [f"{share:.0%}"]
            if label := next((label for label in labels if text_width(label) + 6 < share * width), ""):
                drawing.text(x + share * width / 2, middle, label, "middle", fill=ink_on(colours[part]))
            x += share * width
        drawing.text(left + width + 8, middle, note if shares else "", fill=MUTED)
        y += ROW
    return y
