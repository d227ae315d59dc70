import pytest

from registry.bundle.secrets.credentials import credential_in
from registry.bundle.secrets.names import kind_of_title


@pytest.mark.parametrize(
    "title", ["Trigger token", "trigger_token", "LoRA token", "Instance token", "Токен-триггер", "Триггерный токен"]
)
def test_a_word_of_a_prompt_is_no_credential(title):
    assert kind_of_title(title) is None


@pytest.mark.parametrize("title", ["Token", "HF token", "Backend token", "Trigger API token", "Prompt token password"])
def test_any_other_token_is(title):
    assert kind_of_title(title)


def test_a_random_value_is_a_credential_under_a_prompts_name_too():
    assert credential_in("9f8a7b6c5d4e3f2a1b0c9d8e7f6a5b4c", "trigger_token")
    assert credential_in("glptt-" + "9f8a7b6c5d" * 4, "text")
