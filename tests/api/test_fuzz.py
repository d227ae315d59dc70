import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.builders import ADA, b64, picture
from tests.support.site import ADMIN_TOKEN

pytestmark = pytest.mark.fuzz
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.mark.parametrize("token", [ADA, ADMIN_TOKEN], ids=["owner", "moderator"])
@pytest.mark.parametrize("real_app", [True, False], ids=["real-app", "any-app"])
def test_schemathesis_finds_no_5xx_and_no_undocumented_reply(site, tmp_path, token, real_app):
    app_id = site.publish(thumbnail_b64=b64(picture()))["id"]
    (tmp_path / "schemathesis.toml").write_text(f'[parameters]\n"path.id" = "{app_id}"\n' if real_app else "")
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{site.url}/openapi.json", "--seed=1"]
    command += [f"--checks={CHECKS}", "--max-examples=30", "--phases=examples,coverage,fuzzing", "--no-color"]
    command += ["-H", f"Authorization: Bearer {token}"]
    if real_app:  # these would end the run's reach by removing the app
        command += ["--exclude-operation-id-regex", "^(unpublish|take_down|ban)$"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr
