"""What is searched for."""

import random
from urllib.parse import urlencode

from . import catalogue

# Each makes the index or a walk do much for little.
HOSTILE = [
    {"q": "theand"},
    {"q": "imageneration"},
    {"q": "ithe", "sort": "relevance"},
    {"q": "withe ,", "sort": "relevance"},
    {"q": "imager ereferef ,", "sort": "relevance"},
    {"q": "ererer erer ,", "sort": "relevance"},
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
    {"q": "flux.1 wan2.2 sdxl qwen ltx-2 hunyuan z-image sd1.5", "sort": "relevance"},
    {"q": "flux.1 wan2.2 sdxl qwen ltx-2 hunyuann kjnodse fp16", "sort": "relevance"},
    {"q": "image the and with video for from text", "sort": "relevance"},
    {"q": "ererererer", "sort": "relevance"},
    {"q": "ererer erer ing", "sort": "relevance"},
    {"q": "the-image-and-the-image-with", "sort": "relevance"},
    # Wishes with the most tasks and words: common ones, rare ones, misspelt ones, and with filters that few apps pass.
    {"q": "upscale animate inpaint my portrait photo video with depth pose style light", "sort": "relevance"},
    {"q": "please generate image video text model style prompt quality edit", "sort": "relevance", "limit": "100"},
    {"q": "remove background lip sync restore colorize relight swap face music speech", "sort": "trending"},
    {"q": "хочу увеличить портрет оживить видео убрать фон изменить стиль свет лицо звук", "sort": "relevance"},
    {"q": "请帮我把这张人像图像放大然后生成动画视频并且编辑背景风格细节角色产品" * 8, "sort": "relevance"},
    {"q": "upscael my portriat and animaet the backgroud with cinemtic ligth", "sort": "relevance"},
    {"q": "make the image a video with motion", "sort": "relevance", "output": "text", "max_gb": "0.4"},
    {"q": "e", "sort": "relevance", "max_gb": "0.27", "credits": "0", "output": "images"},
]

# Written by a model. Each takes a subject, which is one of the catalogue's words in that language.
_WISHES = {
    "en": [
        "upscale my {} photo",
        "I want to animate a picture of a {}",
        "how can I remove the background from a {} portrait",
        "turn my text into a cinematic video about {}",
        "make a realistic {} character from a reference",
        "change the lighting in my {} scene",
    ],
    "ru": [
        "хочу увеличить фото {}",
        "как оживить портрет {}",
        "сделай видео из текста про {}",
        "поменять стиль изображения {}",
    ],
    "zh": ["把我的{}照片放大", "我想用文字生成{}视频", "帮我编辑{}图像的背景", "让{}人像动起来"],
}


def mixed(count: int) -> list[str]:
    """Return the paths of searches for words, word starts, models, nodes, filters, typos and wishes, in every sort."""
    chance = random.Random(0)

    def words(how_many: int) -> list[str]:
        return catalogue.WORDS[catalogue.language(chance)].pick(chance, how_many)

    def typo() -> str:
        word = chance.choice([word for word in catalogue.WORDS["en"].items[:500] if len(word) > 5])
        return word[:2] + word[3] + word[2] + word[4:]

    def wish() -> str:
        [language] = chance.choices(list(_WISHES), (60, 20, 20))
        return chance.choice(_WISHES[language]).format(*catalogue.WORDS[language].pick(chance, 1))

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
        (15, lambda: {"q": wish()}),
    ]
    makers = chance.choices([maker for _, maker in kinds], [weight for weight, _ in kinds], k=count)
    sorts = ("trending", "trending", "relevance", "relevance", "new", "stars")
    return [path({**make(), "sort": chance.choice(sorts)}) for make in makers]  # type: ignore[no-untyped-call]


def path(params: dict[str, str]) -> str:
    return f"/v1/apps?{urlencode(params)}"
