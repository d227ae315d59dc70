"""What is searched for."""

import random
from urllib.parse import urlencode

from . import catalogue

# Each makes the index or a walk do much for little.
HOSTILE = [
    {"q": "theand"},
    {"q": "imageneration"},
    {"q": "image-the-and"},
    {"q": "e-e a-a i-i o-o r-r n-n t-t s-s", "sort": "relevance"},
    {"q": "e-t", "sort": "relevance"},
    {"q": "1-1", "sort": "relevance"},
    {"q": "e.a", "sort": "trending"},
    {"q": "inginging", "sort": "relevance"},
    {"q": "e a i o r n t s", "sort": "relevance"},
    {"q": "c s v k u e f , ", "sort": "relevance"},
    {"q": "safetensors ksampler vaedecode saveimage vaeloader unetloader cliploader e-t", "sort": "relevance"},
    {"q": "safetensors ksampler vaedecode saveimage vaeloader unetloadr e-t s-s", "sort": "relevance"},
    {"q": "fp safetensors s v e a i a-s", "sort": "relevance"},
    {"q": "s v e a i o r e-s", "sort": "relevance", "output": "images"},
    {"q": "c e clip f unetloadr e-t g s", "sort": "relevance"},
    {"q": "comfyui clip fp-8 cliptextencode loader saveimage safetensors vae", "sort": "relevance"},
    {"q": "safetensors", "sort": "relevance", "limit": "100"},
    {"q": "imgae vidoe genrate portriat upscael charcter backgroud cinemtic", "sort": "relevance"},
    {"q": "e " * 7 + "x" * 200, "output": "images"},
]


def mixed(count: int) -> list[str]:
    """Words in four languages, word starts, model families and files, nodes, filters and typos, under every sort."""
    chance = random.Random(0)

    def words(how_many: int) -> list[str]:
        return catalogue.WORDS[catalogue.language(chance)].pick(chance, how_many)

    def typo() -> str:
        word = chance.choice([word for word in catalogue.WORDS["en"].items[:500] if len(word) > 5])
        return word[:2] + word[3] + word[2] + word[4:]

    kinds = [
        (30, lambda: {"q": words(1)[0]}),
        (20, lambda: {"q": " ".join(words(2))}),
        (5, lambda: {"q": " ".join(words(3))}),
        (10, lambda: {"q": words(1)[0][: chance.randint(1, 4)]}),
        (10, lambda: {"q": f"{catalogue.FAMILIES.pick(chance, 1)[0]} {words(1)[0]}"}),
        (5, lambda: {"q": catalogue.MODELS.pick(chance, 1)[0]}),
        (5, lambda: {"q": catalogue.CLASSES.pick(chance, 1)[0]}),
        (5, lambda: {"q": words(1)[0], "tag": catalogue.TAGS.pick(chance, 1)[0]}),
        (5, lambda: {"model": catalogue.MODELS.pick(chance, 1)[0]}),
        (5, lambda: {"q": typo()}),
    ]
    makers = chance.choices([maker for _, maker in kinds], [weight for weight, _ in kinds], k=count)
    sorts = ("trending", "trending", "relevance", "relevance", "new", "stars")
    return [path({**make(), "sort": chance.choice(sorts)}) for make in makers]  # type: ignore[no-untyped-call]


def path(params: dict[str, str]) -> str:
    return f"/v1/apps?{urlencode(params)}"
