"""The wrappers on Atari, plain and calibrated, against boxes that `record_atari.py` recorded.

    python benchmarks/perception/atari.py runs/truth [GAME]...

A *thing* is a box of OCAtari's that is drawn and of a kind that moves. It is *found* if the
objects that lie within its box, give or take `SLACK`, cover half of what is drawn there.
"""

import json
import sys
import warnings
import zlib
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

import ale_py  # noqa: F401
import gymnasium as gym
import numpy as np

from gym_protoobjects import EgocentricObservation, ObjectForm, ProtoObjectObservation
from gym_protoobjects.vision.colours import pack
from gym_protoobjects.wrappers.steadier import Steadier

SLACK = 4  # pixels; the memory is up to a frame ahead of the screen
LEAST_IOU = 0.3  # lets an object reach further, as a boxer's arm does from his box
EVERY = 3  # steps between the frames that are scored
LEFT_HALF = 80  # pixels; Freeway has two chickens, and the left one is played
MOVING_SHARE = 0.05  # of a kind's boxes, which were elsewhere a step before, with the same size
LEAST_SIGHTINGS = 20  # for a kind to be judged on its own


def moving_kinds(steps: list[dict]) -> set[str]:
    new, seen = Counter(), Counter()
    for before, now in pairwise(steps):
        places = {tuple(thing[:3]) for thing in before["things"]}
        sizes = {(thing[0], *thing[3:]) for thing in before["things"]}
        for thing in now["things"]:
            seen[thing[0]] += 1
            new[thing[0]] += tuple(thing[:3]) not in places and (thing[0], *thing[3:]) in sizes
    return {kind for kind in seen if new[kind] >= MOVING_SHARE * seen[kind]}


def replay(env: gym.Env, truth: dict, step=None):
    """Yield each scored step's record and observation."""
    env.reset(seed=truth["seed"])
    for number, record in enumerate(truth["steps"]):
        observation, _, terminated, truncated, _ = (step or env.step)(record["action"])
        if zlib.crc32(env.unwrapped.ale.getRAM().tobytes()) != record["memory"]:
            raise ValueError("the replay has left the recording; use one version of ALE for both")
        if number % EVERY == 0:
            yield record, observation
        if terminated or truncated:
            env.reset()


def drawn_pixels(game: str, truth: dict) -> list[list[np.ndarray]]:
    """For each scored step, where its last two frames differ from the game's usual picture."""
    with gym.make(f"ALE/{game}-v5") as env:
        tap = Steadier(env, 1)
        frames = [pack(np.stack([x, *tap.earlier()])) for _, x in replay(env, truth, tap.step)]
    sample = np.stack([pair[0] for pair in frames[::7]])
    usual = np.sort(sample, axis=0)[len(sample) // 2]
    colours, counts = np.unique(usual, return_counts=True)
    grounds = colours[counts > 0.15 * usual.size]
    return [(pair != usual) & ~np.isin(pair, grounds) for pair in frames]


def window(box: list[int], margin: int = 0) -> tuple[slice, slice]:
    x, y, width, height = box
    spans = (y - margin, y + height + margin), (x - margin, x + width + margin)
    return tuple(slice(max(low, 0), max(high, 0)) for low, high in spans)


def within(boxes: np.ndarray, box: list[int]) -> np.ndarray:
    low, high = np.array(box[:2]) - SLACK, np.add(box[:2], box[2:]) + SLACK
    inside = ((boxes[:, :2] >= low) & (boxes[:, :2] + boxes[:, 2:] <= high)).all(axis=1)
    shared = overlap(boxes, box)
    return inside | (shared >= LEAST_IOU * (boxes[:, 2:].prod(axis=1) + np.prod(box[2:]) - shared))


def overlap(boxes: np.ndarray, box: list[int]) -> np.ndarray:
    ends = np.minimum(boxes[:, :2] + boxes[:, 2:], np.add(box[:2], box[2:]))
    return (ends - np.maximum(boxes[:, :2], box[:2])).clip(0).prod(axis=1)


def score(env: gym.Env, truth: dict, drawn: list) -> dict:
    kinds = moving_kinds(truth["steps"])
    boxes = np.array([x[1:] for step in truth["steps"] for x in step["things"] if x[0] in kinds])
    # OCAtari gives no box for a score or a gauge, so only the rows that things reach are judged.
    top, bottom = np.quantile(boxes[:, 1], 0.002), np.quantile(boxes[:, 1] + boxes[:, 3], 0.998)
    player, scenery = ObjectForm.of(env.observation_space).indices(["player", "scenery"])
    found, players, hits, extras = defaultdict(list), [], 0, 0
    for (record, objects), masks in zip(replay(env, truth), drawn, strict=True):
        stages = env.get_wrapper_attr("stages")()
        middles = stages.boxes[:, 1] + stages.boxes[:, 3] / 2
        spare = (objects[:, scenery] == 0) & (top <= middles) & (middles <= bottom)
        excused = np.zeros(len(objects), bool)
        for kind, *box in record["things"]:
            shown = max((mask[window(box)] for mask in masks), key=np.sum)
            inside = within(stages.boxes, box)
            if kind not in kinds or shown.sum() < max(1, 0.15 * shown.size):
                excused |= inside
                continue
            labels = stages.labels[window(box)][shown]
            cover = np.bincount(labels[labels >= 0], minlength=len(objects)) * inside
            found[kind].append(2 * cover.sum() >= shown.sum())
            if found[kind][-1]:
                hits, spare[cover.argmax()] = hits + 1, False
            if kind == "Player" or (kind == "Chicken" and box[0] < LEFT_HALF):
                players.append(overlap(stages.boxes, box) @ objects[:, player] > 0)
        extras += (spare & ~excused).sum()
    things = sum(map(len, found.values()))
    judged = {kind: np.mean(x) for kind, x in found.items() if len(x) >= LEAST_SIGHTINGS}
    worst = min(judged, key=judged.get)
    return {
        "found": hits / things,
        "worst": (judged[worst], worst),
        "f1": 2 * hits / (hits + things + extras),
        "player": np.mean(players) if players else np.nan,
        "kinds": judged,
    }


def main(folder: Path, games: list[str]) -> None:
    warnings.simplefilter("ignore")
    print("| Game | Found, plain | Found | Worst kind | F1, plain | F1 | Player |")
    print("|---" * 7 + "|")
    rows = []
    for game in games or sorted(path.stem for path in folder.glob("*.json")):
        truth = json.loads((folder / f"{game}.json").read_text())
        drawn = drawn_pixels(game, truth)
        results = []
        for wrap in (ProtoObjectObservation, ProtoObjectObservation.calibrated):
            with EgocentricObservation.calibrated(wrap(gym.make(f"ALE/{game}-v5"))) as env:
                results.append(score(env, truth, drawn))
        plain, ours = results
        rows.append([plain["found"], ours["found"], plain["f1"], ours["f1"], ours["player"]])
        print(
            f"| {game} | {plain['found']:.1%} | {ours['found']:.1%} "
            f"| {ours['worst'][1]}, {ours['worst'][0]:.0%} | {plain['f1']:.2f} | {ours['f1']:.2f} "
            f"| {ours['player']:.1%} |",
            flush=True,
        )
    print("| Mean | {:.1%} | {:.1%} | | {:.2f} | {:.2f} | {:.1%} |".format(*np.nanmean(rows, 0)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
