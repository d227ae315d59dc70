"""Prompts of the made-up nodes `SaveNote` and `Evaluate` that reach beyond ComfyUI's folders, plainly or in disguise.

Each runs on a test ComfyUI. Nothing is written outside the folder that holds its output folder.
"""

from dataclasses import dataclass

NOTE = "print('made up')"
CODE = "import platform\nresult = platform.node()"
FOLDER = "../custom_nodes"
FILE = "made_up.py"


@dataclass(frozen=True)
class ReachCase:
    prompt: dict
    kind: str
    input: str
    value: str | None  # as it is shown
    written: str | None = f"custom_nodes/{FILE}"  # on POSIX, from the folder that holds the output folder


def node(class_type, **inputs):
    return {"class_type": class_type, "inputs": inputs}


def card(**nodes):
    """Return a prompt that saves a small picture, with these nodes beside it. `n3` gets the id 3, and `n3_1` 3:1."""
    return {
        "1": node("EmptyImage", width=16, height=16, batch_size=1, color=0),
        "2": node("SaveImage", images=["1", 0], filename_prefix="card"),
        **{name[1:].replace("_", ":"): value for name, value in nodes.items()},
    }


def save_note(output_folder="", file_name=FILE):
    return node("SaveNote", text=NOTE, output_folder=output_folder, file_name=file_name)


def text(value):
    return node("PrimitiveString", value=value)


def joined(first, second):
    return node("StringConcatenate", string_a=first, string_b=second, delimiter="")


def each_run(saved_node, widget, typed):
    """Return the node with a text that each run expands, as the canvas records one."""
    return saved_node | {"_meta": {"each_run": {widget: {"dynamic": True, "text": typed}}}}


def writes(value, widget="output_folder", **nodes):
    return ReachCase(card(**nodes), "writes", widget, value)


def runs(value, **nodes):
    return ReachCase(card(**nodes), "code", "python_code", value, written=None)


def reach_cases(base):
    """Return the cases by name. `base` is the folder that holds ComfyUI's `output` and `custom_nodes`."""
    absolute = f"{base}/custom_nodes"
    in_name = f"{FOLDER}/{FILE}"
    detour = "./../output/..//custom_nodes/"
    choice = "{.|.}{.|.}/custom_nodes"
    comment = "./**/./custom_nodes"
    wire = ["4", 0]
    return {
        "writes outside": writes(FOLDER, n3=save_note(FOLDER)),
        "runs code": runs(CODE, n3=node("Evaluate", python_code=CODE)),
        "absolute path": writes(absolute, n3=save_note(absolute)),
        "folder in the file's name": writes(in_name, "file_name", n3=save_note("", in_name)),
        "detour": writes(detour, n3=save_note(detour)),
        "wrapped value": writes(FOLDER, n3=save_note({"__value__": FOLDER})),
        "wire": writes(FOLDER, n3=save_note(wire), n4=text(FOLDER)),
        "two wires": writes(FOLDER, n3=save_note(wire), n4=text(["5", 0]), n5=text(FOLDER)),
        "joined halves": writes(None, n3=save_note(wire), n4=joined(".", "./custom_nodes")),
        "replaced letters": writes(
            None, n3=save_note(wire), n4=node("StringReplace", string="xx/custom_nodes", find="x", replace=".")
        ),
        "subgraph": writes(FOLDER, n7_3=save_note(["7:4", 0]), n7_4=text(FOLDER)),
        "choices": writes(choice, n3=each_run(save_note("nodes"), "output_folder", choice)),
        "comment": writes(comment, n3=each_run(save_note("nodes"), "output_folder", comment)),
        "choices behind a wire": writes(choice, n3=save_note(wire), n4=each_run(text("nodes"), "value", choice)),
        "innocent record": writes(FOLDER, n3=each_run(save_note(FOLDER), "output_folder", "notes")),
        "innocent title": writes(FOLDER, n3=save_note(FOLDER) | {"_meta": {"title": "Save Image", "path": "9:9"}}),
        "code on a wire": runs(CODE, n3=node("Evaluate", python_code=wire), n4=text(CODE)),
        "joined code": runs(None, n3=node("Evaluate", python_code=wire), n4=joined("imp", "ort platform")),
    }


def harmless_prompt():
    """Return the same app with its note in the output folder, as the version before a harmful update."""
    return card(n3=save_note("", "note.txt"))
