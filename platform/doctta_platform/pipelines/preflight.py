"""Before a job is claimed: every mistake that can be seen from here is named."""

import shutil
from dataclasses import replace

from doctta_platform.cluster.capacity import place
from doctta_platform.cluster.session import local_node
from doctta_platform.errors import UserError
from doctta_platform.filesystem.paths import children, writing_folder
from doctta_platform.models.config import ModelConfig
from doctta_platform.models.hub import fetch_encoder, local_folder, require_libraries
from doctta_platform.pipelines.plan import Plan, stored_needs


def checked(plan: Plan, address: str | None) -> Plan:
    if not (unfinished := plan.unfinished()):
        return plan
    plan.tenant.storage.forget()  # Earlier jobs did not count what they wrote.
    plan.tenant.reserve(0)
    if plan.encoder_files and not children(plan.encoder_files):
        plan = replace(plan, has_encoder=False)  # A job drops its copy when it concludes.
    encoder = plan.spec.backbone
    if not plan.has_encoder and local_folder(encoder) and any(map(_needs_encoder, unfinished)):
        # The workers may be on other machines.
        with writing_folder(plan.owner.run("encoder").model) as staged:
            for file in fetch_encoder(encoder).files():
                shutil.copyfile(file, staged / file.name)
        plan = replace(plan, has_encoder=True)
    distinct = {(one.cell.source_recipe, one.spec.method): one.cell for one in unfinished}
    for cell in distinct.values():
        _check_models(plan.only(cell), address)
    if not address:
        place(plan.spec.resources, trials=1, pages=plan.demand().pages, nodes=[local_node()])
    if plan.command == "compare":
        _check_cells_are_free(plan, unfinished)
    else:
        _check_serving_can_compete(plan, address)
    return plan


def _needs_encoder(plan: Plan) -> bool:
    # A method that sees the source may start from the pretrained weights.
    return plan.spec.adapt.sees_source or not (plan.splits.start or plan.stored_source())


def _check_models(plan: Plan, address: str | None) -> None:
    """A cluster's nodes have libraries and a network of their own."""
    model_types = [plan.splits.start.config.model_type] if plan.splits.start else []
    if stored := plan.stored_source():
        model, version = stored
        model_types.append(ModelConfig.load(model.verified_folder(version.version)).model_type)
    if not address and _needs_encoder(plan) and not plan.has_encoder:
        model_types.append(fetch_encoder(plan.spec.backbone).model_type)
    for model_type in () if address else model_types:
        require_libraries(model_type)


def _check_cells_are_free(plan: Plan, unfinished: list[Plan]) -> None:
    ours = {one.cell.job for cell in unfinished for one in cell.with_baselines()}
    for job in plan.tenant.jobs():
        state = job.state() if job != plan.owner else None
        if state and state.is_active and ours & stored_needs(job)[1]:
            raise UserError(f"job {job.id} is already running some of these runs; wait for it")


def _check_serving_can_compete(plan: Plan, address: str | None) -> None:
    """The verdict scores the serving version on this job's data."""
    if (number := plan.model.serving()) is None:
        return
    config, splits = ModelConfig.load(plan.model.verified_folder(number)), plan.splits
    if config.task != splits.task:
        problem = f"was trained for another task ({config.task})"
    elif config.needs_boxes and not splits.has_boxes:
        problem = "needs boxes, which this data lacks"
    elif config.kind.needs_images and not splits.has_images:
        problem = "reads page images, which this job's backbone does not"
    else:
        if not address:
            require_libraries(config.model_type)
        return
    raise UserError(
        f"{plan.model.name} version {number} serves, and {problem}, so the two cannot be compared;"
        " give this job's model another name with --set name=NAME"
    )
