"""Scoring a new model beside the one that serves, and carrying the verdict out.

Nothing here reads the target's labels.
"""

from doctta_platform.data.leakage import pages_learnt, text_keys
from doctta_platform.filesystem.paths import Layered, StorePath, children, local_folder, remove_tree
from doctta_platform.model_ops.versions import publish_refitted
from doctta_platform.models.config import ADAPTER_FILE
from doctta_platform.pipelines.plan import Plan
from doctta_platform.pipelines.provenance import (
    checked_in_int8,
    datasets_of,
    fingerprints_of,
    metrics_of,
    settings_of,
)
from doctta_platform.selection.evidence import Candidate
from doctta_platform.selection.verdict import ORACLE, Baseline, Decision, decide, judge_training
from doctta_platform.specs.data import OwnData
from doctta_platform.store.jobs import Conclusion
from doctta_platform.store.models import Provenance
from doctta_platform.store.runs import RunResult
from doctta_platform.store.trials import Trial
from doctta_platform.training.pool import Pool
from doctta_platform.training.work_items import Evaluate, Evidence


def judge_and_publish(
    plan: Plan, best: Trial | None, source: Baseline, evidence: Evidence, pool: Pool
) -> tuple[Decision, int | None, int]:
    """Also gives the version that the trial was saved as, and the one that it was held against.

    It starts over if another is promoted meanwhile.
    """
    model, rule, unit = plan.model, plan.spec.select, plan.task.unit
    if plan.spec.adapt.sees_target_labels:
        return ORACLE, None, source.version
    new = None
    if best:
        run = plan.job.trial_run(best.number)
        new = best.number, Candidate.of(run, best.objective, best.checked, best.values)
    while True:
        number = model.serving() or source.version
        serving = (
            source if number == source.version else score_version(plan, number, evidence, pool)
        )
        decision = decide(new, source, serving, rule, unit)
        if plan.tenant.promotes_by_hand():
            decision = decision.left_to_a_person()
        # A team can check a model on its own pages, so it gets one even if that does not serve.
        save = decision.save_trial or isinstance(plan.spec.data, OwnData)
        saved = _publish_trial(plan, best, source.version) if best and save else None
        if saved == serving.version:
            # We promoted it ourselves, and were interrupted before we could say so.
            decision, number = decide(new, source, source, rule, unit), source.version
        chosen = {"trial": saved, "source": source.version}.get(decision.serve)
        if chosen is None or model.replace_serving(serving.version, chosen):
            return decision, saved, number


def judge_and_promote(plan: Plan, version: int, pool: Pool) -> Conclusion:
    """It starts over if another version is promoted meanwhile."""
    evidence, is_checked = Evidence.of(plan.spec), "check" in plan.splits.handed_over
    new = score_version(plan, version, evidence, pool)
    while True:
        number = plan.model.serving()
        old = (
            score_version(plan, number, evidence, pool)
            if number not in (None, new.version)
            else None
        )
        reason, serves = judge_training(new, old, plan.task.unit, is_checked)
        if old and serves and plan.tenant.promotes_by_hand():
            reason += ". This tenant promotes by hand, so that one keeps serving"
            serves = False
        if not serves:
            return Conclusion("kept-source", f"{reason}.", new.version, new.f1, None, None)
        if plan.model.replace_serving(number, new.version):
            return Conclusion("promoted", f"{reason}, and serves.", new.version, new.f1, None, None)


def serve_with_new_decoder(plan: Plan, version: int, scored: RunResult) -> str:
    """An older source that goes on serving gets the decoder that it was judged with."""
    model = plan.model
    if not scored.decoder or model.serving() != version:
        return ""
    changes = {"decoder": scored.decoder, "calibration": scored.calibration}
    new = publish_refitted(model, version, changes)
    if not plan.tenant.promotes_by_hand():
        model.replace_serving(version, new)
    return f" Version {new} has the source's weights with the decoder that finds whole values."


def evaluate_in_geometric_order(
    plan: Plan, source: int, best: StorePath | None, pool: Pool
) -> None:
    """A benchmark's own word order may give its entities away; OCR's does not."""
    is_benchmark = not (isinstance(plan.spec.data, OwnData) or plan.splits.fields)
    if not (is_benchmark and plan.splits.has_boxes and plan.task.survives_reordering):
        return
    job, model = plan.job, plan.model
    before = Evaluate(job.run("source-geometric"), model.layers_of(source), "geometric")
    job.once(before.run, lambda: pool.run(before))
    if best:
        adapted: Layered = best
        if ADAPTER_FILE in children(best):
            adapted = (model.folder_of(source), best)
        # What is stored may be an earlier best trial's.
        remove_tree((run := job.run("adapted-geometric")).path)
        job.once(run, lambda: pool.run(Evaluate(run, adapted, "geometric")))


def score_version(plan: Plan, version: int, evidence: Evidence, pool: Pool) -> Baseline:
    run, files = plan.job.run(f"version-{version}"), plan.model.layers_of(version)
    item = Evaluate(run, files, plan.spec.backbone.word_order, evidence)
    outcome = plan.job.once(run, lambda: pool.run(item))
    candidate = Candidate.of(run, outcome.validation_f1, outcome.checked, outcome.values)
    return Baseline(version, candidate, validation_pages_seen_by(plan, version))


def validation_pages_seen_by(plan: Plan, version: int) -> int:
    learnt = pages_learnt(plan.tenant, plan.model.version(version))
    return len(learnt & text_keys(plan.splits.validation))


def _publish_trial(plan: Plan, trial: Trial, parent: int) -> int:
    if published := plan.model.made_by(plan.recipe_of(trial)):
        return published.version
    adapt = plan.spec.trial_settings(trial.params).model_dump(mode="json")
    provenance = Provenance(
        kind="adapted",
        recipe=plan.recipe_of(trial),
        job=plan.job.id,
        parent=parent,
        data=fingerprints_of(plan.splits),
        settings=settings_of(plan, "backbone", "method") | {"adapt": adapt} | datasets_of(plan),
        seed=plan.spec.seed,
        metrics=metrics_of(plan, trial.objective, trial.values),
        origin=plan.origin,
    )
    with local_folder(plan.job.trial_run(trial.number).model) as files:
        return plan.model.publish(files, checked_in_int8(plan, provenance, files)).version
