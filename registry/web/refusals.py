"""This module recognises the common refusals, which `manage/refusals.html` words for a page and in its language."""

import re

# A group is a value of the page's message.
_SENTENCES = {
    "no_file": r"choose a picture or a video that ComfyUI made, or a prompt with its workflow",
    "no_name": r"the app name is required",
    "many_tags": r"app\.tags has more than (?P<most>\d+) entries",
    "many_tasks": r"app\.tasks has more than (?P<most>\d+) entries",
    "long_tag": r'the tag "(?P<tag>.*)" is longer than (?P<most>\d+) characters: put commas between tags',
    "many_examples": r"an app can have (?P<most>\d+) examples, of which a pair is two, .*",
    "pair": r"a before and an after must both be pictures",
    "last_version": r"this is the app's only installable version: .*",
    "no_workflow": r"the app has a workflow and this update has none: .*",
    "quota": r"this would pass your storage quota of (?P<most>[\d,]+) MiB.*",
    "too_often": r"too many (?:\w+ requests|new creators) from your address.*",
    "not_a_key": r"that is not a whole key, .*|key must be 64 lowercase hex characters",
    "revoked_key": r"this key has been revoked",
    "known_key": r"you have that key already: .*|that key has been used before: .*",
    "last_key": r"this is your only key that can manage your apps: .*",
    "publish_key": r"this is a publish key, which cannot .*",
    "limited_key": r"this key is limited to other apps .*",
    "apps_need_publish": r"only a key with the scope publish can be limited to some apps",
    "lookalike": r'this creator name looks like that of the verified creator "(?P<creator>.*)": choose another',
    "check_mark": r"a check mark would make this creator name look verified: .*",
    "needs_recovery_key": r"this account has a recovery key, and only that can delete it",
    "barred": r"a moderator erased this content or one of its files, .*",
    "no_apps": r"choose at least one app",
    "no_reason": r"a reason is required: the owner will see it",
}
_PATTERNS = {name: re.compile(sentence) for name, sentence in _SENTENCES.items()}


def recognise(sentence: str) -> tuple[str | None, dict[str, str]]:
    """Return a refusal's name and its values. The name is None for one that is not among the common ones."""
    for name, pattern in _PATTERNS.items():
        match = pattern.fullmatch(sentence)
        if match:
            return name, match.groupdict()
    return None, {}
