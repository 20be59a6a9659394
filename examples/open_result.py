"""How much does each wearer look at somebody while listening? Run: python examples/open_result.py RESULT"""

import sys

import cofpv

result = cofpv.open_result(sys.argv[1])
gaze = result.gaze

somebody_speaks = gaze.groupby("time_s").speaking.transform("any")
listening = gaze[somebody_speaks & gaze.speaking_known & ~gaze.speaking & (gaze.gazee != "unknown")]
for wearer, rows in listening.groupby("wearer", observed=True):
    print(f"{wearer} looks at somebody for {rows.gazee.isin(result.wearers).mean():.0%} of their listening")

mutual = result.events[result.events.kind == "mutual_gaze"]
print(f"{len(mutual)} episodes of mutual gaze, {mutual.duration_s.sum():.1f} s in all")
