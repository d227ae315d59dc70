"""A creator learns of an app's reach when publishing it."""

import pytest

from tests.support.comfyui import saved_workflow
from tests.support.front_ends import PUBLISHERS


@pytest.mark.parametrize("kind", PUBLISHERS, ids=lambda kind: kind.__name__)
def test_a_path_left_in_by_mistake_is_pointed_out(comfy, tmp_path, kind):
    front = kind(comfy, tmp_path)
    title = f"Left in by {kind.__name__}"
    workflow = saved_workflow(title)
    assert not any("reaches" in warning for warning in front.publish(title, workflow)["warnings"])

    [saver] = [node for node in workflow["nodes"] if node["type"] == "SaveImage"]
    saver["widgets_values"] = ["/home/ada/cats"]
    for changed in (True, False):
        reply = front.publish(title, workflow)
        assert reply["changed"] is changed
        assert reply["warnings"][-1].startswith("Writes files: filename_prefix of ")
        assert reply["warnings"][-1].endswith('is "/home/ada/cats"')
