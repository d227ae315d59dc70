"""Keeps blobs in an S3 bucket."""

import re
from collections.abc import Iterator
from contextlib import closing
from typing import Literal

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, ConnectTimeoutError, ReadTimeoutError

from .store import MissingBlob, Stream


class S3Store:
    """An S3Store keeps each blob as `<prefix><digest>`. It uses only what AWS, R2, MinIO, B2 and SeaweedFS share."""

    failures: tuple[type[Exception], ...] = (BotoCoreError, ClientError, OSError)
    timeouts: tuple[type[Exception], ...] = (ConnectTimeoutError, ReadTimeoutError)

    def __init__(
        self,
        bucket: str,
        *,
        prefix: str,
        endpoint_url: str | None,
        region: str,
        access_key_id: str | None,
        secret_access_key: str | None,
        addressing_style: Literal["auto", "path", "virtual"],
    ) -> None:
        self._bucket = bucket
        self._prefix = prefix
        config = Config(
            # Other stores refuse, or store as content, the checksums that AWS's clients send by default.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
            s3={"addressing_style": addressing_style},
            # An outage should be a quick 503: clients retry.
            connect_timeout=2,
            read_timeout=4,
            retries={"mode": "standard", "total_max_attempts": 2},
            max_pool_connections=32,
        )
        session = boto3.Session(access_key_id, secret_access_key, region_name=region)
        self._client = session.client("s3", endpoint_url=endpoint_url, config=config)

    def put(self, digest: str, data: bytes) -> None:
        self._client.put_object(Bucket=self._bucket, Key=self._prefix + digest, Body=data)

    def open(self, digest: str, start: int = 0) -> Stream:
        key = self._prefix + digest
        try:
            if start:
                reply = self._client.get_object(Bucket=self._bucket, Key=key, Range=f"bytes={start}-")
            else:
                reply = self._client.get_object(Bucket=self._bucket, Key=key)
        except self._client.exceptions.NoSuchKey:
            raise MissingBlob(f"blob {digest} is missing") from None
        return reply["Body"]

    def delete(self, digest: str) -> None:
        key = self._prefix + digest
        reply = self._client.delete_object(Bucket=self._bucket, Key=key)
        if reply.get("DeleteMarker"):  # B2, and any bucket with versioning, has only hidden it
            self._delete_versions(key)

    def _delete_versions(self, key: str) -> None:
        """The markers go last, so that no version comes back into view."""
        versions = []
        markers = []
        for page in self._client.get_paginator("list_object_versions").paginate(Bucket=self._bucket, Prefix=key):
            versions += [item["VersionId"] for item in page.get("Versions", []) if item["Key"] == key]
            markers += [item["VersionId"] for item in page.get("DeleteMarkers", []) if item["Key"] == key]
        for version in [*versions, *markers]:
            self._client.delete_object(Bucket=self._bucket, Key=key, VersionId=version)

    def digests(self, prefix: str) -> Iterator[str]:
        paginator = self._client.get_paginator("list_objects_v2")
        for page in paginator.paginate(Bucket=self._bucket, Prefix=self._prefix + prefix):
            for item in page.get("Contents", []):
                name = item["Key"].removeprefix(self._prefix)
                if re.fullmatch("[0-9a-f]{64}", name):
                    yield name

    def check(self) -> None:
        # Unlike HEAD, a listing's failure says whether the bucket or the credential is wrong.
        self._client.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix, MaxKeys=1)

    def delete_drafts(self) -> None:
        """A bucket has none, since an object arrives whole or not at all."""

    def read_record(self, name: str) -> bytes | None:
        try:
            with closing(self.open(name)) as stream:
                return stream.read()
        except MissingBlob:
            return None

    def write_record(self, name: str, data: bytes) -> None:
        self.put(name, data)
