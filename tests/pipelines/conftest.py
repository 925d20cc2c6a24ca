import shutil

import pytest

from doctta_platform import Workspace
from doctta_platform.pipelines import registry
from support.bills import FAST, MARCH, NEW, add_bills, train_on_bills


@pytest.fixture(scope="session")
def trained_on_bills(tmp_path_factory, tiny_encoder):
    """A store, and the summary of its model's training."""
    folder = tmp_path_factory.mktemp("trained")
    workspace = Workspace(folder / "store")
    summary = train_on_bills(workspace, folder, tiny_encoder)
    add_bills(workspace, folder, "unseen", NEW, range(200, 220))
    return folder / "store", summary


@pytest.fixture(scope="session")
def adapted_to_bills(trained_on_bills, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapted")
    workspace = Workspace(shutil.copytree(trained_on_bills[0], folder / "store"))
    add_bills(workspace, folder, "march", NEW, MARCH, labels=None)
    return folder / "store", workspace.adapt("bills", "march", settings=FAST)


@pytest.fixture
def plan_of():
    """Gives the plan that a command would run."""

    def planned(command, *arguments, **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(registry, "run", lambda plan, *_: plan)
            return command(*arguments, **options)

    return planned
