"""Which picture inputs need a mask, which only take one, and which have no use for one."""

import pytest

from registry.bundle.graphs.masks import mask_inputs
from tests.support.builders import node

PICTURE, MASK = ["1", 0], ["1", 1]


def inpaint(mask):
    return node("InpaintModelConditioning", pixels=PICTURE, mask=mask)


def switched(setting):
    switch = node("ComfySwitchNode", switch=setting, on_false=MASK, on_true=["3", 0])
    return {"2": switch, "3": node("RemoveBackground", image=PICTURE), "9": inpaint(["2", 0])}


def pasted(mask):
    return node("ImageCompositeMasked", destination=["8", 0], source=PICTURE, mask=mask)


INVERTED = {"2": node("InvertMask", mask=MASK)}
CASES = {
    "inpainting": ({"9": inpaint(MASK)}, "needed"),
    "a grown mask": ({"2": node("GrowMask", mask=MASK), "9": inpaint(["2", 0])}, "needed"),
    "an inverted mask": ({**INVERTED, "9": inpaint(["2", 0])}, "needed"),
    "a node of a pack": ({"9": node("InpaintCrop", image=PICTURE, mask=MASK)}, "needed"),
    "only the picture": ({"9": node("SaveImage", images=PICTURE)}, None),
    "transparency is restored": ({"9": node("JoinImageWithAlpha", image=PICTURE, alpha=MASK)}, None),
    "it is restored, inverted": ({**INVERTED, "9": node("JoinImageWithAlpha", image=PICTURE, alpha=["2", 0])}, None),
    "a logo is pasted": ({**INVERTED, "9": pasted(["2", 0])}, None),
    "a painted part is pasted": ({"9": pasted(MASK)}, "needed"),
    "a preview": ({"9": node("MaskPreview", mask=MASK)}, "optional"),
    "added to another": ({"9": node("MaskComposite", destination=["8", 0], source=MASK, operation="add")}, "optional"),
    "switched on": (switched(False), "needed"),
    "switched off": (switched(True), "optional"),
    "switched on by a primitive": (switched(["4", 0]) | {"4": node("PrimitiveBoolean", value=False)}, "needed"),
    "switched by what is computed": (switched(["4", 0]) | {"4": node("Compare", a=1)}, "optional"),
    "a loop": ({"2": node("GrowMask", mask=MASK, expand=["2", 0]), "9": inpaint(["2", 0])}, "needed"),
}


@pytest.mark.parametrize(("nodes", "expected"), CASES.values(), ids=CASES.keys())
def test_what_becomes_of_a_mask_decides(nodes, expected):
    prompt = {"1": node("LoadImage", image="room.png"), **nodes}
    found = mask_inputs(prompt, list(prompt)).get("1.image")
    assert (found and ("needed" if found.is_needed else "optional")) == expected
