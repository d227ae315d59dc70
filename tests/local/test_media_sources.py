"""Any file in which ComfyUI or a node pack embeds the graphs is a source."""

import json
from pathlib import Path

import av
import pytest
from PIL import ExifTags, Image

from registry.client import AppError
from registry.local import pack
from registry.local.packing.pack import make_draft
from registry.local.packing.sources import read_uploads
from registry.protocol.publish_options import PublishOptions
from tests.support.builders import opened, picture
from tests.support.comfyui import painter, saved_workflow

pytestmark = pytest.mark.anyio
PROMPT, WORKFLOW = painter(), saved_workflow("Карточка")
OWN_TAGS = {"prompt": json.dumps(PROMPT), "workflow": json.dumps(WORKFLOW)}
ONE_COMMENT = {"comment": json.dumps({"prompt": json.dumps(PROMPT), "workflow": WORKFLOW})}
VIDEO = {"mp4": "libx264", "webm": "libvpx-vp9"}
AUDIO = {"flac": "flac", "mp3": "libmp3lame", "opus": "libopus"}


def recording(path, tags):
    kind = path.suffix[1:]
    own_tags = {"movflags": "use_metadata_tags"} if kind == "mp4" else {}
    with av.open(path, "w", options=own_tags) as media:
        media.metadata.update(tags)
        if kind in VIDEO:
            stream = media.add_stream(VIDEO[kind], rate=1, width=64, height=48)
            frame = av.VideoFrame.from_image(Image.new("RGB", (64, 48), "red"))
        else:
            stream = media.add_stream(AUDIO[kind], rate=48_000, layout="mono")
            frame = av.AudioFrame("s16", "mono", 4_800)
            frame.sample_rate = 48_000
            frame.planes[0].update(bytes(frame.planes[0].buffer_size))
        media.mux([*stream.encode(frame), *stream.encode()])
    return path


@pytest.mark.parametrize(
    ("kind", "tags"),
    [*((kind, OWN_TAGS) for kind in VIDEO | AUDIO), *((kind, ONE_COMMENT) for kind in VIDEO)],
    ids=lambda value: value if isinstance(value, str) else "+".join(value),
)
async def test_a_recording_packs_with_its_first_frame_as_thumbnail(tmp_path, kind, tags):
    packed = await pack(recording(tmp_path / f"made.{kind}", tags))
    assert (packed.bundle.prompt, packed.bundle.workflow) == (PROMPT, WORKFLOW)
    assert (packed.thumbnail and opened(packed.thumbnail).size) == ((64, 48) if kind in VIDEO else None)


@pytest.mark.parametrize("kind", VIDEO | AUDIO)
async def test_a_recording_of_an_apps_run_has_its_form(tmp_path, kind):
    colour = {"nodeId": 1, "widget": "color", "label": "Цвет", "kind": "color"}
    tags = OWN_TAGS | {"comfy_apps_form": json.dumps({"appMode": {"inputs": [colour]}})}
    packed = await pack(recording(tmp_path / f"made.{kind}", tags))
    assert packed.bundle.manifest["appMode"]["inputs"] == [colour | {"default": 0xFF0000}]


async def test_a_damaged_form_in_an_output_is_named_and_can_be_done_without(tmp_path):
    made = recording(tmp_path / "made.flac", OWN_TAGS | {"comfy_apps_form": '{"appMode": {"inp'})
    with pytest.raises(AppError, match="the form in the output"):
        await pack(made)
    draft, _ = await make_draft([made], PublishOptions(reset_form=True), None, None)
    assert draft.app.prompt == PROMPT


async def test_an_app_is_named_after_its_recording(tmp_path):
    song = recording(tmp_path / "song.flac", {"prompt": OWN_TAGS["prompt"]})
    assert (await pack(song)).bundle.manifest["name"] == "song"


async def test_a_workflow_given_beside_a_song_wins_over_the_one_inside(tmp_path):
    (beside := tmp_path / "new.json").write_text(json.dumps(saved_workflow("New")))
    assert (await pack(recording(tmp_path / "song.flac", OWN_TAGS), beside)).bundle.manifest["name"] == "New"


@pytest.mark.parametrize(("mark", "encoding"), [(b"UNICODE\0", "utf-16-be"), (b"ASCII\0\0\0", "ascii")])
async def test_a_jpeg_packs_from_its_user_comment(tmp_path, mark, encoding):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.UserComment] = mark + ONE_COMMENT["comment"].encode(encoding)
    Image.new("RGB", (8, 8)).save(path := tmp_path / "made.jpg", exif=exif)
    assert (await pack(path)).bundle.workflow == WORKFLOW


async def test_a_stripped_or_cut_recording_gets_its_cause_and_a_playlist_is_not_followed(tmp_path):
    with pytest.raises(AppError, match="metadata was stripped"):
        await pack(recording(tmp_path / "bare.mp4", {"comment": "Holiday"}))
    whole = recording(tmp_path / "whole.mp4", OWN_TAGS)
    (cut := tmp_path / "cut.mp4").write_bytes(whole.read_bytes()[:100])
    with pytest.raises(AppError, match="damaged or cut short"):
        await pack(cut)
    (playlist := tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile whole.mp4\n")
    with pytest.raises(AppError, match="not valid JSON"):
        await pack(playlist)


INPUTS = Path(__file__).with_name("inputs")


async def test_a_latent_packs_from_its_prompt(tmp_path):
    packed = await pack(INPUTS / "source.latent")
    assert (packed.bundle.manifest["name"], packed.bundle.prompt["2"]["class_type"]) == ("source", "SaveImage")
    assert read_uploads([("a.latent", (INPUTS / "source.latent").read_bytes())]).prompt.keys() == {"1", "2"}
    (cut := tmp_path / "cut.latent").write_bytes((INPUTS / "source.latent").read_bytes()[:60])
    with pytest.raises(AppError, match="the header of"):
        await pack(cut)


async def test_another_programs_metadata_is_named_as_the_cause(tmp_path):
    exif = Image.Exif()
    settings = "a red kite\nSteps: 20, Sampler: Euler".encode("utf-16-be")
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.UserComment] = b"UNICODE\0" + settings
    (jpeg := tmp_path / "a.jpg").write_bytes(picture(kind="JPEG", exif=exif))
    (invoke := tmp_path / "b.png").write_bytes(picture(text={"invokeai_metadata": "{}"}))
    for source, program in (
        (INPUTS / "other-program.png", "AUTOMATIC1111"),
        (jpeg, "AUTOMATIC1111"),
        (invoke, "InvokeAI"),
    ):
        with pytest.raises(AppError, match=f"in the format of {program}"):
            await pack(source)
