"""Classifies each claim by the studies of a comparison that support it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from tastegraph.papers.verdicts import Outcome

SUPPORTED_IN_ALL, PAPER_PROTOCOL_ONLY, SUPPORTED_IN_SOME, SUPPORTED_IN_NONE, UNDECIDED, UNTESTED = (
    "everywhere",
    "own protocol",
    "somewhere",
    "nowhere",
    "undecided",
    "untested",
)


class ClaimRobustness(NamedTuple):
    """One claim's verdicts across the studies of a comparison."""

    paper: str
    claim: str
    verdicts: dict[str, str]  # by study
    support: str  # one of the categories above, from `SUPPORTED_IN_ALL` to `UNTESTED`


def assess_robustness(members: Iterable[tuple[str, Iterable[Mapping[str, Any]]]]) -> list[ClaimRobustness]:
    """Aggregates the verdicts of each claim, except those of kind "statistic".

    `members` has a (study label, rows of claims.csv) pair for each study and seed.
    """
    outcomes: dict[tuple[str, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    same_protocol_studies = defaultdict(set)
    for study, rows in members:
        for row in rows:
            if row["kind"] != "statistic":
                outcomes[row["paper"], row["claim"]][study].add(row["verdict"])
            if row["same_protocol"]:
                same_protocol_studies[row["paper"]].add(study)
    claims = []
    for (paper, claim), by_study in outcomes.items():
        verdicts = {
            study: min(seed_outcomes) if len(seed_outcomes) == 1 else Outcome.SEED_DEPENDENT
            for study, seed_outcomes in by_study.items()
        }
        supported_by_any_seed = {
            study for study, seed_outcomes in by_study.items() if Outcome.SUPPORTED in seed_outcomes
        }
        claims.append(
            ClaimRobustness(
                paper,
                claim,
                verdicts,
                _classify_support(verdicts, supported_by_any_seed, same_protocol_studies[paper]),
            )
        )
    return claims


def _classify_support(
    verdicts: Mapping[str, str], supported_by_any_seed: set[str], same_protocol_studies: set[str]
) -> str:
    tested = {study for study, verdict in verdicts.items() if verdict != Outcome.NOT_TESTABLE}
    supported = {study for study in tested if verdicts[study] == Outcome.SUPPORTED}
    if not supported_by_any_seed:
        return (
            SUPPORTED_IN_NONE
            if Outcome.CONTRADICTED in verdicts.values()
            else UNDECIDED
            if tested
            else UNTESTED
        )
    if supported == tested:
        return SUPPORTED_IN_ALL
    return (
        PAPER_PROTOCOL_ONLY
        if supported == supported_by_any_seed <= same_protocol_studies
        else SUPPORTED_IN_SOME
    )
