#!/usr/bin/env python3
"""The usual way to track and count: YOLOX on the whole of every frame, then ByteTrack, untuned.

It stands in for tilewatch: scripts/score-objects benches/baselines/objects_baseline.py FOLDER
tests/long/objects installs what it needs.
"""

import json
import os
import sys
import tomllib
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import cv2
import numpy as np
import onnxruntime
import supervision
from trackers import ByteTrackTracker

SIDE = 416
CLASSES = {"person": [0], "vehicle": [2, 3, 5, 7]}
# The column, row and stride of each of the model's 3,549 anchors.
ANCHORS = np.array(
    [(x, y, stride) for stride in (8, 16, 32) for y in range(SIDE // stride) for x in range(SIDE // stride)]
)


def detect(session: onnxruntime.InferenceSession, picture: Any, label: str) -> supervision.Detections:
    scale = SIDE / max(picture.shape[:2])
    small = cv2.resize(picture, None, fx=scale, fy=scale)
    padded = np.full((SIDE, SIDE, 3), 114, np.float32)
    padded[: small.shape[0], : small.shape[1]] = small
    raw = session.run(None, {"images": padded.transpose(2, 0, 1)[None].copy()})[0][0]
    scores = raw[:, 4] * raw[:, 5:][:, CLASSES[label]].max(1)
    middle, size = (raw[:, :2] + ANCHORS[:, :2]) * ANCHORS[:, 2:], np.exp(raw[:, 2:4]) * ANCHORS[:, 2:]
    kept = scores > 0.1
    corners = np.c_[middle - size / 2, middle + size / 2][kept] / scale
    return supervision.Detections(corners, confidence=scores[kept], class_id=np.zeros(kept.sum(), int)).with_nms(0.45)


def main() -> None:
    with open(sys.argv[2], "rb") as file:
        config = tomllib.load(file)
    camera = config["camera"][0]
    label = camera["rule"][0]["labels"][0]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(config["objects"]["model"], options)
    rate = supervision.VideoInfo.from_video_path(camera["source"]).fps
    tracker = ByteTrackTracker(frame_rate=rate, track_activation_threshold=0.5, high_conf_det_threshold=0.4)
    was_right: dict[tuple[str, int], bool] = {}
    for frame, picture in enumerate(supervision.get_video_frames_generator(camera["source"])):
        tracked = tracker.update(detect(session, picture, label))
        shares = tracked.xyxy / np.tile(picture.shape[1::-1], 2)
        objects = [
            {"track": int(track), "label": label, "box": [a, b, c - a, d - b]}
            for track, (a, b, c, d) in zip(tracked.tracker_id if len(tracked) else [], shares.tolist(), strict=True)
            if track >= 0
        ]
        print(json.dumps({"type": "tracks", "frame": frame, "pts": frame / rate, "objects": objects}))
        for item in objects:
            x, y, width, height = item["box"]
            for name, ((x0, y0), (x1, y1)) in camera["lines"].items():
                right = (x1 - x0) * (y + height - y0) - (y1 - y0) * (x + width / 2 - x0)
                if abs(right) > 0.007:
                    if was_right.get((name, item["track"]), right > 0) != (right > 0):
                        print(
                            json.dumps(
                                {
                                    "type": "event",
                                    "kind": "crossing",
                                    "state": "start",
                                    "rule": name,
                                    "frame": frame,
                                    "direction": "in" if right > 0 else "out",
                                }
                            )
                        )
                    was_right[name, item["track"]] = right > 0


if __name__ == "__main__":
    main()
