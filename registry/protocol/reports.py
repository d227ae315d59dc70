"""The kinds of report, and which of them moderators see first."""

from typing import Literal

ReportKind = Literal["illegal", "malware", "copyright", "impersonation", "nsfw", "spam", "broken", "other"]

# The gravest comes first. The others rank alike, since a report from the panel is `other` whatever it is about.
GRAVE_KINDS: list[ReportKind] = ["illegal", "malware", "copyright", "impersonation", "nsfw"]
MAX_CONTACT = 254  # the longest e-mail address
