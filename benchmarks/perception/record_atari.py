"""Record OCAtari's boxes, which it reads from the console's memory, during random play.

OCAtari needs NumPy 1, so this runs in an environment of its own:

    python -m venv .venv-ocatari && .venv-ocatari/bin/pip install ocatari ale-py "numpy<2"
    .venv-ocatari/bin/python benchmarks/perception/record_atari.py runs/truth [GAME]...
"""

import json
import random
import sys
import zlib
from pathlib import Path

from ocatari.core import OCAtari

GAMES = (
    "Pong Breakout Boxing Freeway Seaquest SpaceInvaders "
    "Asterix Assault DemonAttack Kangaroo MsPacman Qbert"
)
SEED, STEPS, LONGEST_HOLD = 1000, 3000, 8


def record(game: str) -> list[dict]:
    """Each step's action, a checksum of the memory, and (kind, x, y, width, height)."""
    env = OCAtari(f"ALE/{game}-v5", mode="ram", hud=False, obs_mode="ori")
    env.reset(seed=SEED)
    rng, steps = random.Random(SEED), []
    while len(steps) < STEPS:
        action = rng.randrange(env.action_space.n)
        for _ in range(rng.randint(1, LONGEST_HOLD)):
            over = any(env.step(action)[2:4])
            things = [[x.category, *map(int, x.xywh)] for x in env.objects if x]
            memory = zlib.crc32(env.get_ram().tobytes())
            steps.append({"action": action, "memory": memory, "things": things})
            if over:
                env.reset()
    return steps


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for game in sys.argv[2:] or GAMES.split():
        (folder / f"{game}.json").write_text(json.dumps({"seed": SEED, "steps": record(game)}))
