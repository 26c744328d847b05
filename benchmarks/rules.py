"""Prints the time and memory of each rule of a finished study, from its logs.

python benchmarks/rules.py results/phoenix
"""

import json
import re
from collections import defaultdict
from pathlib import Path

import click


@click.command(help=__doc__.partition("\n")[0])
@click.argument("study", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(study: Path) -> None:
    manifest = json.loads((study / "receipts/filter.json").read_bytes())
    parsed_data_directory = study / Path(next(iter(manifest["inputs"]))).parent
    jobs = defaultdict(list)
    for log in [*parsed_data_directory.glob("logs/*.log"), *study.glob("logs/*.log")]:
        if match := re.match(r"[\d.]+ s, ([\d.]+) CPU s, (\d+) MB", log.read_text()):
            jobs[re.sub(r"(_to_\d+|\.\d+)$", "", log.stem)].append((float(match[1]), int(match[2])))
    totals = {rule: (sum(cpu for cpu, _ in runs), max(mb for _, mb in runs)) for rule, runs in jobs.items()}
    totals["all"] = sum(cpu for cpu, _ in totals.values()), max(mb for _, mb in totals.values())
    click.echo("| rule | CPU seconds | peak MB |\n|---|--:|--:|")
    for rule, (cpu, mb) in sorted(totals.items(), key=lambda item: -item[1][0]):
        click.echo(f"| `{rule}` | {cpu:,.1f} | {mb:,} |")


if __name__ == "__main__":
    main()
