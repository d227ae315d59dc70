"""Examples: uploaded apart from the bundle, stripped, arranged without a version, and kept like any blob."""

import io
import os

import av
import pytest
from PIL import Image

from registry.bundle.errors import InvalidApp
from registry.client import RegistryClient
from registry.services.mirror import sync
from registry.services.operations import backup, integrity
from tests.support.builders import ADA, BOB, picture
from tests.support.media import SECRET, animation, recording
from tests.support.site import ADMIN, bearer, in_own_loop


def quietly(*_):
    pass


def upload(site, app, raw, key=ADA):
    return site.http.post(f"/v1/apps/{app}/example-files", content=raw, headers=bearer(key))


def arrange(site, app, examples, key=ADA):
    return site.http.post(f"/v1/apps/{app}/examples", json={"examples": examples}, headers=bearer(key))


def show(site, app, *groups):
    ids = [[upload(site, app, raw).raise_for_status().json()["id"] for raw in group] for group in groups]
    arrange(site, app, ids).raise_for_status()
    return detail(site, app)["examples"]


def detail(site, app):
    return site.get(f"/v1/apps/{app}").json()["app"]


def coloured(colour, size=(64, 48)):
    Image.new("RGB", size, colour).save(saved := io.BytesIO(), "PNG")
    return saved.getvalue()


def test_what_browsers_play_is_served_without_its_metadata(start):
    site = start()
    app = site.publish()["id"]
    for raw, media_type, moves in [
        (picture(text={"workflow": SECRET}), "image/png", False),
        (animation("WEBP"), "image/webp", True),
        (animation("GIF"), "image/gif", True),
        (recording("mp4", "libx264", "aac"), "video/mp4", True),
        (recording("mov", "libx264"), "video/mp4", True),
        (recording("matroska", "libx264"), "video/mp4", True),
        (recording("webm", "libvpx-vp9", "libopus"), "video/webm", True),
        (recording("flac", "flac"), "audio/flac", False),
        (recording("mp3", "libmp3lame"), "audio/mpeg", False),
        (recording("ogg", "libopus"), "audio/ogg", False),
    ]:
        assert SECRET.encode() in raw
        [example] = show(site, app, [raw])
        whole = site.get(example["url"])
        assert (whole.headers["content-type"], example["kind"]) == (media_type, media_type.partition("/")[0])
        assert SECRET.encode() not in whole.content and bool(example["clip"]) == moves
        if example["kind"] == "image":
            frames = [getattr(Image.open(io.BytesIO(data)), "n_frames", 1) for data in (raw, whole.content)]
            assert frames[0] == frames[1]
        if example["kind"] != "audio":
            still = Image.open(io.BytesIO(site.get(example["still"]).content))
            assert (still.format, still.n_frames, still.size) == ("WEBP", 1, (example["width"], example["height"]))
        if moves:
            with av.open(io.BytesIO(site.get(example["clip"]).content)) as clip:
                assert not clip.streams.audio and len(list(clip.decode(video=0))) > 1
    assert detail(site, app)["version"] == 1


def test_a_card_of_noise_stays_small(start):
    site = start()
    frames = [Image.frombytes("RGB", (480, 480), os.urandom(480 * 480 * 3)) for _ in range(12)]
    frames[0].save(noise := io.BytesIO(), "WEBP", save_all=True, append_images=frames[1:], duration=100, method=0)
    [example] = show(site, site.publish()["id"], [noise.getvalue()])
    whole = site.get(example["url"])
    assert len(whole.content) > 2**20 and whole.headers["content-type"] == "image/webp"
    preview = site.page()["apps"][0]["preview"]
    assert sum(len(site.get(path).content) for path in preview.values() if path) < 100_000


def test_the_rest_is_refused_with_what_to_do(start):
    site = start(rate_limits=True, quota_mb=1)
    app = site.publish()["id"]
    site.publish(key=BOB)
    Image.frombytes("RGB", (700, 700), os.urandom(700 * 700 * 3)).save(large := io.BytesIO(), "PNG")
    before, video = site.blobs(), recording("mp4", "libx264")
    for reply, status, cause in [
        (upload(site, app, picture(), key=BOB), 403, "another creator"),
        (arrange(site, app, [], key=BOB), 403, "another creator"),
        (upload(site, app, b"<svg xmlns='http://www.w3.org/2000/svg'/>"), 400, "save it as PNG"),
        (upload(site, app, b"#EXTM3U\n#EXTINF:1,\nother.mp4\n"), 400, "save it as PNG"),
        (
            upload(site, app, recording("mp4", "mpeg4")),
            400,
            "is mpeg4, which not every browser plays: save it as H.264",
        ),
        (upload(site, app, recording("mp4", "libx264", pixels="yuv444p")), 400, "-pix_fmt yuv420p"),
        (upload(site, app, video[:100]), 400, "cut short"),
        (upload(site, app, animation("GIF")[:-9]), 400, "cut short"),
        (upload(site, app, large.getvalue()), 403, "quota"),
        (arrange(site, app, [["0" * 64]]), 404, "upload it first"),
        (arrange(site, app, [["0" * 64, "0" * 64]] * 4 + [["0" * 64]]), 400, "can have 8"),
        (arrange(site, app, ["0" * 64]), 400, "must be a list"),
    ]:
        assert reply.status_code == status and cause in reply.json()["error"], reply.text
    assert site.blobs() == before


def test_ranges(start):
    site = start()
    [example] = show(site, site.publish()["id"], [recording("mp4", "libx264")])
    whole = site.get(example["url"])
    data, size = whole.content, len(whole.content)
    assert whole.headers["accept-ranges"] == "bytes"
    for asked, first, last in [
        ("0-1", 0, 1),
        ("10-", 10, size - 1),
        ("-5", size - 5, size - 1),
        ("3-99999999", 3, size - 1),
    ]:
        part = site.get(example["url"], headers={"range": f"bytes={asked}"})
        assert (part.status_code, part.headers["content-range"]) == (206, f"bytes {first}-{last}/{size}")
        assert (part.content, part.headers["content-type"]) == (data[first : last + 1], "video/mp4")
    assert site.get(f"{example['url']}/other").status_code == 404
    past = site.get(example["url"], headers={"range": f"bytes={size}-"})
    assert (past.status_code, past.headers["content-range"]) == (416, f"bytes */{size}")
    for headers in ({"range": "bytes=5-2"}, {"range": "bytes=0-1,4-5"}, {"range": "bytes=0-1", "if-range": '"other"'}):
        assert site.get(example["url"], headers=headers).content == data


def test_they_are_reordered_and_removed_without_a_version_and_lend_the_panel_a_thumbnail(start):
    site = start()
    app, red, green, blue = site.publish()["id"], coloured("red"), coloured("lime"), coloured("blue")

    def thumbnail_colour():
        pixel = Image.open(io.BytesIO(site.get(f"/v1/apps/{app}/thumbnail").content)).convert("RGB").getpixel((1, 1))
        return pixel.index(max(pixel))

    async def set_to(*examples):
        async with RegistryClient(site.url) as client:
            await client.set_examples(app, examples, ADA)
            return (await client.get(app)).examples

    before, after, last = in_own_loop(set_to((red, green), blue))
    assert (before.pair, after.pair, last.pair, thumbnail_colour()) == ("before", "after", None, 1)
    assert site.page()["apps"][0]["preview"] == {"still": after.still, "clip": None}
    waiting = upload(site, app, coloured("black")).json()["id"]
    assert site.get(f"/v1/apps/{app}/examples/{waiting}").status_code == 404
    site.publish(id=app, name="Renamed")
    assert [example.id for example in in_own_loop(set_to(last.id, before.id))] == [last.id, before.id]
    assert (site.get(after.url).status_code, thumbnail_colour()) == (404, 2)
    with pytest.raises(InvalidApp, match="both be pictures"):
        in_own_loop(set_to((red, recording("flac", "flac"))))
    assert in_own_loop(set_to()) == []
    card = detail(site, app)
    assert (card["version"], card["has_thumbnail"], card["preview"]) == (2, False, None)
    assert site.call(integrity.verify, quietly).problems == []


def test_upkeep_mirrors_and_moderation_cover_them(start, tmp_path):
    site, restored, copy = start(), start(), start()
    app = site.publish()["id"]
    shown = show(site, app, [coloured("red"), coloured("blue")], [recording("webm", "libvpx-vp9")])
    assert site.call(integrity.collect_garbage, quietly) == 0
    site.call(backup.back_up, tmp_path / "backup", quietly)
    restored.call(backup.restore, tmp_path / "backup", quietly)
    assert copy.call(sync.mirror, site.url, quietly).left_out == []
    for other in (restored, copy):
        assert detail(other, app)["examples"] == shown and other.get(shown[2]["clip"]).status_code == 200
    arrange(site, app, [[shown[2]["id"]]]).raise_for_status()
    assert copy.call(sync.mirror, site.url, quietly).left_out == []
    assert detail(copy, app)["examples"] == shown[2:]

    digest = site.get(shown[2]["clip"]).headers["etag"].strip('"')
    (site.settings.data_dir / "blobs" / digest[:2] / digest).unlink()
    assert site.call(integrity.verify, quietly).problems == [
        f"blob {digest} is missing: it is the example of ada/portrait-studio"
    ]
    site.ok(f"/v1/admin/apps/{app}/takedown", {"reason": "why"}, headers=ADMIN)
    assert (site.get(shown[2]["url"]).status_code, upload(site, app, picture()).status_code) == (404, 403)
    site.ok(f"/v1/admin/apps/{app}/erase", {"reason": "why"}, headers=ADMIN)
    assert site.blobs() == [] and site.sql("SELECT app FROM examples") == []
