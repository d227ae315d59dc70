"""Waits for the compose file's S3 server, and makes the registry's bucket if it is not there."""

import os
import sys
import time

import boto3
from botocore.exceptions import BotoCoreError, ClientError


def setting(name: str) -> str:
    return os.environ[f"COMFY_APPS_S3_{name}"]


session = boto3.Session(setting("ACCESS_KEY_ID"), setting("SECRET_ACCESS_KEY"), region_name="us-east-1")
s3 = session.client("s3", endpoint_url=setting("ENDPOINT_URL"))
deadline = time.monotonic() + 120
while True:
    try:
        if all(bucket["Name"] != setting("BUCKET") for bucket in s3.list_buckets()["Buckets"]):
            s3.create_bucket(Bucket=setting("BUCKET"))
        # A new SeaweedFS holds its first write for about 20 s, which a publish would not wait for.
        s3.put_object(Bucket=setting("BUCKET"), Key="ready", Body=b"yes")
        break
    except (BotoCoreError, ClientError) as error:
        if time.monotonic() > deadline:
            sys.exit(f"Could not make the bucket: {error}")
        time.sleep(1)
