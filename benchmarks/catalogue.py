"""Made-up apps in English, Russian, Chinese and Japanese, with Zipf-distributed words, models and nodes."""

import random
from dataclasses import dataclass
from itertools import accumulate

from registry.bundle.dependencies.requirements import RequiredModel as Model
from registry.bundle.dependencies.requirements import RequiredPack as NodePack
from registry.bundle.dependencies.requirements import Requirements

_COMMON = {
    "en": "image the and with video to a for from text generate of edit using model style in prompt quality high "
    "portrait upscale reference motion product character photo scene detail light camera control audio fast "
    "workflow output frame background anime realistic depth pose inpaint face render animation cinematic",
    "ru": "изображение и с видео в для из текста генерация стиль модель портрет качество фото сцена свет "
    "персонаж анимация фон увеличение движение камера быстро детали редактирование звук лицо",
    "zh": "图像 视频 生成 文生图 使用 模型 风格 编辑 高质量 放大 人像 参考 动画 背景 产品 角色 控制 快速 细节 猫咪",
    "ja": "画像 を 動画 生成 の テキスト から モデル スタイル で 編集 高品質 アップスケール 背景 キャラクター します",
}
_SYLLABLES = {
    "en": [c + v for c in [*"bcdfghjklmnprstvwz", "st", "tr", "ch", "pl"] for v in [*"aeiou", "er", "an", "ing"]],
    "ru": [c + v for c in "бвгдзклмнпрстфхчш" for v in "аеиоуыя"],
    "zh": [chr(0x4E00 + 7 * n) for n in range(2_500)],
    "ja": [chr(code) for code in range(0x30A2, 0x30F4)],
}
_FAMILIES = [
    "Flux.1",
    "Wan2.2",
    "SDXL",
    "Qwen",
    "LTX-2",
    "Hunyuan",
    "Z-Image",
    "SD1.5",
    "Wan2.1",
    "Chroma",
    "HiDream",
    "Flux.2",
]
_CORE = [
    "KSampler",
    "CLIPTextEncode",
    "VAEDecode",
    "SaveImage",
    "VAELoader",
    "UNETLoader",
    "CLIPLoader",
    "EmptyLatentImage",
]
_ROLES = ["Loader", "Sampler", "Encode", "Apply", "Resize", "Switch", "Preview", "Advanced"]


class Zipf:
    def __init__(self, items: list[str]) -> None:
        self.items = items
        self._weights = list(accumulate(1 / rank for rank in range(1, len(items) + 1)))

    def pick(self, chance: random.Random, count: int) -> list[str]:
        return chance.choices(self.items, cum_weights=self._weights, k=count)


def _invented(language: str, count: int, salt: str = "") -> list[str]:
    chance, lengths = random.Random(language + salt), (2, 2, 3) if language == "zh" else (2, 3, 3, 4)
    return ["".join(chance.choices(_SYLLABLES[language], k=chance.choice(lengths))) for _ in range(count)]


WORDS = {language: Zipf(common.split() + _invented(language, 20_000)) for language, common in _COMMON.items()}
FAMILIES = Zipf(_FAMILIES)
TAGS = Zipf(WORDS["en"].items[20:320])
CREATORS = Zipf([name.title() for name in _invented("en", 20_000, "creators")])
MODELS = Zipf(
    ["ae.safetensors"]
    + [
        f"{_FAMILIES[n % 12].lower()}_{word}_fp{8 << n % 2}.safetensors"
        for n, word in enumerate(_invented("en", 5_000, "m"))
    ]
)
PACKS = Zipf([f"comfyui-{word}" for word in ["kjnodes", *_invented("en", 500, "packs")]])
CLASSES = Zipf([word.title() + _ROLES[n % 8] for n, word in enumerate(_invented("en", 2_000, "classes"))])


@dataclass(frozen=True)
class App:
    name: str
    description: str
    creator: str
    tags: list[str]
    output: str
    needs: Requirements
    download_size: int | None


def language(chance: random.Random) -> str:
    return chance.choices(("en", "ru", "zh", "ja"), (55, 15, 20, 10))[0]


def make_app(number: int) -> App:
    chance = random.Random(number)
    spoken = language(chance)
    gap, comma, stop = ("", "，", "。") if spoken in ("zh", "ja") else (" ", ", ", ".")

    def clause(low: int, high: int) -> str:
        return gap.join(WORDS[spoken].pick(chance, chance.randint(low, high)))

    [family] = FAMILIES.pick(chance, 1)
    clauses = [clause(6, 12) for _ in range(chance.randint(2, 5))]
    models = sorted(set(MODELS.pick(chance, chance.randint(1, 5))))
    packs = sorted(set(PACKS.pick(chance, chance.randint(0, 2))))
    return App(
        name=f"{family}: {clause(2, 4).title()}",
        description=f"{family} {comma.join(clauses)}{stop}",
        creator=CREATORS.pick(chance, 1)[0],
        tags=sorted(set(TAGS.pick(chance, chance.randint(1, 3)))),
        output=chance.choices(("images", "video", "text"), (70, 25, 5))[0],
        needs=Requirements(
            models=[Model(name=name, directory="checkpoints", url=f"https://example.com/{name}") for name in models],
            node_packs=[NodePack(name=name, version="1.0.0") for name in packs],
            node_classes=sorted({*chance.sample(_CORE, 7), *CLASSES.pick(chance, chance.randint(2, 10))}),
        ),
        download_size=int(10 ** chance.uniform(8.5, 10.8)) if chance.random() < 0.8 else None,
    )
