"""Recordings as cameras and editors save them are shown rightly, or refused with the cause."""

import io

import av
import pytest
from PIL import Image

from registry.bundle.errors import InvalidApp
from registry.media.metadata import has_metadata, media_type, without_metadata
from registry.media.playable import make_playable
from tests.api.test_examples import show, upload
from tests.support.builders import opened, picture
from tests.support.media import SECRET, recording

ID3_TAG = b"ID3\4\0\0\0\0\0\x1e" + b"TIT2\0\0\0\x14\0\0\3" + SECRET.encode()


def half_transparent(shade):
    """The left half is red. The right half is transparent, over a green that nobody should see."""
    image = Image.new("RGBA", (64, 48), (0, 255, 0, 0))
    image.paste((255 - shade, 0, 0, 255), (0, 0, 32, 48))
    return image


def transparent_webm(codec):
    saved = io.BytesIO()
    with av.open(saved, "w", "webm") as output:
        stream = output.add_stream(codec, 10, {"auto-alt-ref": "0"})
        stream.width, stream.height, stream.pix_fmt = 64, 48, "yuva420p"
        for shade in range(0, 30, 10):
            frame = av.VideoFrame(64, 48, "rgba")
            frame.planes[0].update(half_transparent(shade).tobytes())
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return saved.getvalue()


def assert_hides_the_green(clip):
    with av.open(io.BytesIO(clip)) as media:
        red, green, _ = next(media.decode(video=0)).to_image().getpixel((56, 24))
    assert abs(red - green) < 20


@pytest.mark.parametrize("codec", ["libvpx", "libvpx-vp9"])
def test_a_webm_keeps_its_transparency(shared_site, codec):
    raw = transparent_webm(codec)
    [example] = show(shared_site, shared_site.publish()["id"], [raw])
    sample = without_metadata(raw, "it")
    assert not has_metadata(sample, "it")
    for kept in (shared_site.get(example["url"]).content, sample):
        with av.open(io.BytesIO(kept)) as media:
            assert {name.lower(): value for name, value in media.streams[0].metadata.items()}["alpha_mode"] == "1"
            [frame] = av.CodecContext.create(codec, "r").decode(next(media.demux()))
            assert frame.format.name == "yuva420p"
    poster = opened(shared_site.get(example["poster"]).content)
    assert [poster.getpixel((x, 24))[3] // 128 for x in (8, 56)] == [1, 0]
    assert_hides_the_green(shared_site.get(example["clip"]).content)


def test_an_animations_clip_does_not_show_what_is_transparent(shared_site):
    saved = io.BytesIO()
    half_transparent(0).save(saved, "PNG", save_all=True, append_images=[half_transparent(40)], duration=200)
    [example] = show(shared_site, shared_site.publish()["id"], [saved.getvalue()])
    assert_hides_the_green(shared_site.get(example["clip"]).content)


def test_an_avif_is_not_taken_for_a_video(shared_site):
    reply = upload(shared_site, shared_site.publish()["id"], picture(kind="AVIF"))
    assert (reply.status_code, "an AVIF picture: save it as PNG" in reply.text) == (400, True)
    with pytest.raises(InvalidApp, match="an AVIF picture"):
        without_metadata(picture(kind="AVIF"), "the sample")


@pytest.mark.parametrize(
    ("tag", "made", "served_as", "codecs"),
    [
        (b"", ("mov", "libx264", "pcm_s16le"), "video/mp4", ["h264", "aac"]),
        (b"", ("mov", "libx264", "pcm_s24be"), "video/mp4", ["h264", "aac"]),
        (b"", ("matroska", "libvpx", "pcm_s16le"), "video/webm", ["vp8", "opus"]),
        (b"", ("wav", "pcm_s32le"), "audio/wav", ["pcm_s24le"]),
        (b"", ("wav", "pcm_f64le"), "audio/wav", ["pcm_s24le"]),
        (ID3_TAG, ("flac", "flac"), "audio/flac", ["flac"]),
    ],
    ids=["mov", "mov of 24 bits", "mkv", "wav of 32 bits", "wav of 64 bits", "flac with id3"],
)
def test_common_sound_is_accepted(shared_site, tag, made, served_as, codecs):
    raw = tag + recording(*made)
    [example] = show(shared_site, shared_site.publish()["id"], [raw])
    whole = shared_site.get(example["url"])
    assert whole.headers["content-type"] == served_as and SECRET.encode() not in whole.content
    with av.open(io.BytesIO(whole.content)) as media:
        assert [stream.codec_context.codec.canonical_name for stream in media.streams] == codecs
        assert sum(frame.samples for frame in media.decode(audio=0)) >= 9_600
    assert make_playable(whole.content, "it").media_type == served_as  # the client has passed it through once already


def test_a_flac_with_an_id3_tag_can_be_a_sample():
    bare = without_metadata(recording("flac", "flac"), "it")
    assert has_metadata(ID3_TAG + bare, "it")
    assert without_metadata(ID3_TAG + bare, "it") == bare and media_type(bare[:16]) == "audio/flac"


@pytest.mark.parametrize("width", [7680, 8192])
def test_8k_video_is_accepted(shared_site, width):
    saved = io.BytesIO()
    with av.open(saved, "w", "mp4") as output:
        stream = output.add_stream("libx264", 10, {"preset": "ultrafast", "bf": "2", "refs": "3"})
        stream.width, stream.height = width, 4320
        frame = av.VideoFrame(width, 4320, "yuv420p")
        for plane in frame.planes:
            plane.update(b"\x80" * plane.buffer_size)
        for frame.pts in range(6):
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    [example] = show(shared_site, shared_site.publish()["id"], [saved.getvalue()])
    assert (example["width"], example["height"]) == (width, 4320)
    assert opened(shared_site.get(example["poster"]).content).width == 768
