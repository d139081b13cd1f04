"""The shipped drivers, unchanged, on altered tracks: `python benchmarks/robustness.py`."""

import typer

from protoobject_policies import Agent, evaluate

CHANGES = {
    "Colours": {"variation": "colours"},
    "Side bars": {"variation": "bars"},
    "Red blob": {"variation": "blob"},
    "`domain_randomize`": {"domain_randomize": True},
}


def main(episodes: int = 100) -> None:
    """Print a row for each change, with a column for each agent."""
    agents = [Agent.load(name) for name in ("car-racing", "car-racing-best", "car-racing-v3")]
    for change, options in CHANGES.items():
        results = [evaluate(agent.on(**options), episodes) for agent in agents]
        cells = [f"{result.mean:.0f} ± {result.margin:.0f}" for result in results]
        print(f"| {change} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
