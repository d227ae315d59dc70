import random

import pytest

from registry.services.context import connect
from registry.services.settings import Settings
from registry.storage.blobs.store import MissingBlob, digest_of
from registry.storage.errors import SetupError
from tests.support import s3
from tests.support.builders import b64, node, opened, picture

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module", params=["files", "moto", pytest.param("seaweedfs", marks=pytest.mark.s3)])
def endpoint(request, tmp_path_factory):
    if request.param == "files":
        yield None
    elif request.param == "moto":
        with s3.moto() as url:
            yield url
    else:
        with s3.Seaweed(tmp_path_factory.mktemp("weed")) as server:
            yield server.url


@pytest.fixture
def store(endpoint):
    return s3.new_bucket(endpoint) | {"s3_prefix": "blobs/"} if endpoint else {}


async def test_blobs_come_back_whole(store, new_database, tmp_path):
    async with connect(Settings(database_url=new_database(), data_dir=tmp_path, **store)) as registry:
        blobs = registry.blobs
        for data in (b"small", random.Random(1).randbytes(16 * 2**20)):
            digest = digest_of(data)
            await blobs.put(digest, data)
            await blobs.put(digest, data)
            assert await blobs.get(digest) == data == b"".join([chunk async for chunk in await blobs.chunks(digest)])
            part = range(2, len(data) - 1)
            assert b"".join([chunk async for chunk in await blobs.chunks(digest, part)]) == data[2:-1]
            assert await blobs.digests(digest[:2]) == [digest]
            await blobs.delete(digest)
            await blobs.delete(digest)
            with pytest.raises(MissingBlob):
                await blobs.get(digest)
            assert await blobs.digests(digest[:2]) == []


def test_a_registry_serves_from_the_store(store, start):
    site = start(**store)
    nodes = {"1": node("A", text="long " * 400_000)}
    app_id = site.publish(prompt=nodes, thumbnail_b64=b64(picture()))["id"]
    assert site.bundle(app_id)["prompt"] == nodes
    assert opened(site.get(f"/v1/apps/{app_id}/thumbnail").content).size == (64, 48)
    assert site.get("/readyz").is_success and bool(site.blobs()) != bool(store)


@pytest.mark.s3
async def test_a_wrong_bucket_or_credential_is_one_sentence(new_database, tmp_path):
    with s3.Seaweed(tmp_path) as server:
        right = s3.new_bucket(server.url) | {"database_url": new_database()}
        for wrong, cause in (
            ({"s3_bucket": "missing"}, "NoSuchBucket"),
            ({"s3_access_key_id": "nobody"}, "InvalidAccessKeyId"),
            ({"s3_secret_access_key": "guess"}, "SignatureDoesNotMatch"),
        ):
            with pytest.raises(SetupError, match=f"^cannot use the S3 bucket .*{cause}.*$"):
                async with connect(Settings(**right | wrong)):
                    pass


@pytest.mark.parametrize("endpoint", ["moto", pytest.param("seaweedfs", marks=pytest.mark.s3)], indirect=True)
async def test_a_bucket_that_keeps_versions_keeps_none_of_a_deleted_blob(endpoint, store, new_database, tmp_path):
    """Backblaze B2 always does."""
    bucket = {"Bucket": store["s3_bucket"]}
    s3.s3_client(endpoint).put_bucket_versioning(**bucket, VersioningConfiguration={"Status": "Enabled"})
    async with connect(Settings(database_url=new_database(), data_dir=tmp_path, **store)) as registry:
        for data in (b"erased", b"erased", b"kept"):
            await registry.blobs.put(digest_of(data), data)
        await registry.blobs.delete(digest_of(b"erased"))
    left = s3.s3_client(endpoint).list_object_versions(**bucket, Prefix="blobs/")
    assert [item["Key"] for item in left["Versions"] + left.get("DeleteMarkers", [])] == [f"blobs/{digest_of(b'kept')}"]
