"""Waits for the compose file's S3 server, and makes the registry's bucket if it is not there."""

import os
import sys
import time

import boto3
from botocore.exceptions import BotoCoreError, ClientError

WAIT_SECONDS = 120


def setting(name: str) -> str:
    return os.environ[f"COMFY_APPS_S3_{name}"]


bucket = setting("BUCKET")
session = boto3.Session(setting("ACCESS_KEY_ID"), setting("SECRET_ACCESS_KEY"), region_name="us-east-1")
s3 = session.client("s3", endpoint_url=setting("ENDPOINT_URL"))
deadline = time.monotonic() + WAIT_SECONDS
while True:
    try:
        existing_names = [existing["Name"] for existing in s3.list_buckets()["Buckets"]]
        if bucket not in existing_names:
            s3.create_bucket(Bucket=bucket)
        # A new SeaweedFS holds its first write for about 20 s, which a publish would not wait for.
        s3.put_object(Bucket=bucket, Key="ready", Body=b"yes")
        break
    except (BotoCoreError, ClientError) as error:
        if time.monotonic() > deadline:
            sys.exit(f"Could not make the bucket: {error}")
        time.sleep(1)
