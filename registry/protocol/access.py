"""Access tokens and creator keys have these scopes, and a token is sent in these ways."""

import re
from typing import Literal

TOKEN_HEADER = "x-access-token"
TOKEN_PREFIX = "cmfy_"  # so that a scan for credentials knows one
# A base URL can end in /t/<token>, for clients that can be given nothing else.
TOKEN_IN_PATH = re.compile(r"/t/([^/?#\s]+)")

Access = Literal["open", "publish", "private"]
TokenScope = Literal["read", "publish", "moderate"]  # each includes those before it
KeyScope = Literal["full", "publish", "recovery"]
