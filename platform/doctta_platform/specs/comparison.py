"""The grid that `compare` runs: one job for each method and seed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

from doctta_platform.errors import UserError
from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.layers import (
    Layer,
    fields_of,
    parse_override,
    refuse_unknown_keys,
    section,
    with_settings,
)
from doctta_platform.specs.loading import JobFile, checked_choice
from doctta_platform.specs.methods import METHODS
from doctta_platform.specs.search import SearchSettings


@dataclass(frozen=True)
class ComparedMethod:
    label: str
    """A method, and any settings of its own: `doctta:mask_share=0`."""
    seeds: tuple[JobSpec, ...]


def load_comparison(
    job: str,
    preset: str,
    overrides: Sequence[str],
    methods: str,
    seeds: int,
    *,
    search: bool = False,
    retrain_source: bool = False,
) -> list[ComparedMethod]:
    """An override of a method setting holds for the methods that have that setting."""
    file, shared = JobFile.read(job), list(map(parse_override, overrides))
    own_settings = dict(map(_parse_label, filter(None, re.split(r"[,\s]+", methods))))
    if not own_settings:
        raise UserError(f"--methods: name some of {', '.join(METHODS)}")
    kinds = {label: METHODS[layer["method"]] for label, layer in own_settings.items()}
    known = dict.fromkeys(fields_of(kinds.values()))
    for layer in shared:
        if "method" in layer:
            raise UserError("--set method: name the methods to compare with --methods")
        refuse_unknown_keys(section(layer, "adapt"), known, "--set", "adapt.")
        refuse_unknown_keys(section(layer, "search", "space"), known, "--set", "search.space.")
    search = search or any("search" in layer for layer in shared)

    compared = []
    for label, own in own_settings.items():
        # The papers' rule, as it is their methods that are being compared.
        layers = [
            {"select": "source-val"},
            *(with_settings(layer, kinds[label].model_fields) for layer in shared),
            own,
        ]
        first = file.resolve(preset, layers)
        specs = []
        for seed in range(first.seed, first.seed + seeds):
            source_seed = seed if retrain_source else first.seed_of_source
            spec = file.resolve(preset, [*layers, {"seed": seed, "source_seed": source_seed}])
            # A run is never cut short: the table must show what a harmful method does.
            settings = spec.search if search else SearchSettings()
            unstopped = settings.model_copy(update={"stop_below": 100.0})
            specs.append(spec.model_copy(update={"search": unstopped}))
        compared.append(ComparedMethod(label, tuple(specs)))
    _refuse_different_grounds(compared, job)
    return compared


def _refuse_different_grounds(compared: Sequence[ComparedMethod], job: str) -> None:
    first = compared[0]
    for section_name in ("data", "backbone.encoder", "resources", "seed"):
        of = attrgetter(section_name)
        for other in compared:
            if of(other.seeds[0]) != of(first.seeds[0]):
                raise UserError(
                    f"{job}: {first.label} and {other.label} differ in {section_name},"
                    " which the methods of a comparison must share"
                )


def _parse_label(text: str) -> tuple[str, Layer]:
    name, *settings = text.split(":")
    method = checked_choice("method", name, "--methods")
    fixed: Layer = {}
    for setting in settings:
        if "=" not in setting:
            raise UserError(f"--methods {text}: write method:key=value, such as tent:epochs=1")
        fixed |= parse_override(setting)
    refuse_unknown_keys(fixed, fields_of([METHODS[method]]), f"--methods {text}")
    return ":".join([method, *settings]), {"method": method, "adapt": fixed}
