"""Trains the classifier of wishes, and writes its weights. `make wishes` runs it.

The examples are in the files beside this one, by label. A label is a task, and perhaps `#notions` that its apps should
have too. The label `none` is for what asks for no task.

Examples cannot have every word. So the classifier also sees the sum of the embeddings of a text's common words. That is
linear too, and so folds into one weight for each word and label: the registry needs no embedding model.
"""

import gzip
import tomllib
from collections import defaultdict
from pathlib import Path

import numpy as np
import wordfreq
from scipy import sparse
from sentence_transformers import SentenceTransformer
from sklearn.decomposition import PCA
from sklearn.svm import LinearSVC

from registry.services.search.language import classifier, vocabulary

EMBEDDING_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
COMMON_WORDS = {"en": 8000, "ru": 10000, "zh": 8000}
EMBEDDING_SIZE = 128
EMBEDDING_EMPHASIS = 1.5
SMALLEST_WEIGHT = 0.012  # smaller ones are most of the weights, and decide next to nothing


def examples() -> list[tuple[str, str]]:
    """Return each example wish, and each phrase that the vocabulary has for a task, with its label."""
    found = []
    for path in sorted(Path(__file__).parent.glob("*.toml")):
        for label, wishes in tomllib.loads(path.read_text("utf-8")).items():
            found += [(wish.strip(), label) for wish in wishes.split(";")]
    for words in vocabulary.languages().values():
        for task, phrases in words["tasks"].items():
            found += [(phrase, task) for phrase in vocabulary.listed(phrases)]
    return found


def embed(words: list[str]) -> np.ndarray:
    return SentenceTransformer(EMBEDDING_MODEL).encode(words, batch_size=256, normalize_embeddings=True)


def embeddings_by_feature() -> dict[str, np.ndarray]:
    """Return an embedding for each stem of a common word, and for each Chinese word of one or two characters."""
    words = [word for language, count in COMMON_WORDS.items() for word in wordfreq.top_n_list(language, count)]
    vectors = embed(words)
    forms = defaultdict(list)
    for word, vector in zip(words, vectors - vectors.mean(axis=0), strict=True):
        stems = list(map(vocabulary.stem, vocabulary.units(word)))
        if len(stems) in (1, 2):
            forms[" ".join(stems)].append(vector)
    return {feature: np.mean(alike, axis=0) for feature, alike in forms.items()}


def emphasis(feature: str) -> float:
    """Say how readily a feature takes weight. A notion stands for many words, and a word has many pieces."""
    if " " in feature:
        return 0.7
    return {"#": 1.5, "~": 0.4}.get(feature[0], 1)


def train() -> tuple[list[str], list[str], np.ndarray]:
    """Return the labels, the features, and a row of weights for each feature."""
    texts, labels = zip(*examples(), strict=True)
    seen = [classifier.features(text) for text in texts]
    embeddings = embeddings_by_feature()
    features = sorted(set(embeddings).union(*seen))
    column_of = {feature: column for column, feature in enumerate(features)}
    has_feature = sparse.lil_matrix((len(texts), len(features)))
    for row, found in enumerate(seen):
        has_feature[row, [column_of[feature] for feature in found]] = 1
    has_feature = has_feature.tocsr()

    nothing = np.zeros_like(next(iter(embeddings.values())))
    vectors = np.array([embeddings.get(feature, nothing) for feature in features])
    axes = PCA(EMBEDDING_SIZE, random_state=0).fit(has_feature @ vectors).components_
    # A feature counts both as itself and as its embedding.
    as_itself = sparse.diags([emphasis(feature) for feature in features], dtype=float)
    as_embedding = sparse.csr_matrix(EMBEDDING_EMPHASIS * vectors @ axes.T)
    inputs = sparse.hstack([as_itself, as_embedding]).tocsr()

    model = LinearSVC(C=0.05, fit_intercept=False, random_state=0).fit(has_feature @ inputs, labels)
    return list(model.classes_), features, inputs @ model.coef_.T


def main() -> None:
    labels, features, weights = train()
    weights[abs(weights) < SMALLEST_WEIGHT] = 0
    rows = np.clip(np.round(weights * classifier.SCALE), -128, 127).astype(np.int8)
    lines = ["\t".join(labels)]
    lines += [f"{feature}\t{row.tobytes().hex()}" for feature, row in zip(features, rows, strict=True) if row.any()]
    classifier.WEIGHTS.write_bytes(gzip.compress("\n".join(lines).encode(), mtime=0))


if __name__ == "__main__":
    main()
