"""The exemplar back end: k-means templates for each language, an encoding against them, and an SVM."""

import dataclasses
import logging

import numpy as np
from sklearn.cluster import KMeans
from sklearn.svm import LinearSVC

from lidkit.backends.base import LanguageClassifier, cross_validate, one_against_rest, sample
from lidkit.backends.encoding import Encoding
from lidkit.backends.layers import Affine, Chain, Layer, sphere
from lidkit.backends.linear import CosineClassifier
from lidkit.errors import LidkitError

log = logging.getLogger(__name__)
EXEMPLARS = 8  # for each language, where the data allows
THRESHOLDS = (0.0, 0.055, 0.15, 0.3, 0.5)
SPARSE_PENALTY = 0.15
MAX_CLUSTERED = 100_000  # more vectors do not move a few centres


def fit_templates(points: np.ndarray, labels: np.ndarray, size: int | None, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Cluster each language's (segments, R) points into K templates. Returns an `Encoding`'s templates and spreads."""
    counts = np.bincount(labels)
    size = size or min(EXEMPLARS, max(counts.min() // 2, 1))
    if size > counts.min():
        raise LidkitError(
            f"{size} exemplars for each language need as many vectors of each, but there are {len(points)} in all "
            f"and {counts.min()} of the rarest language. Lower --exemplars, or add data."
        )
    templates, spreads = [], np.zeros((len(counts), size))
    for label in range(len(counts)):
        kmeans = KMeans(size, n_init=1, random_state=seed).fit(own := points[labels == label])
        distances = np.linalg.norm(own - kmeans.cluster_centers_[kmeans.labels_], axis=1)
        members = np.maximum(np.bincount(kmeans.labels_, minlength=size), 1)
        spreads[label] = np.bincount(kmeans.labels_, distances, size) / members
        templates.append(kmeans.cluster_centers_)
    known = spreads > 1e-4  # a cluster of one point has no spread, and borrows the others'
    spreads[~known] = spreads[known].mean() if known.any() else 1.0
    return np.array(templates), spreads.astype(points.dtype)


class ExemplarClassifier(LanguageClassifier):
    """Scores are distances to the hyperplanes of one-versus-all linear SVMs.

    `encoder=None` is the control: the same SVM with no encoding. `lda=False` leaves out LDA and WCCN,
    whose `shrinkage` is that of `CosineClassifier`.
    `penalty` weighs the SVM's squared weights against its mean loss.
    `threshold=None` chooses the soft encoders' threshold by ten-fold cross-validation over speakers.
    """

    def __init__(
        self,
        encoder: str | None = "cosine",
        exemplars: int | None = None,
        lda: bool = True,
        threshold: float | None = None,
        penalty: float = 0.005,
        svm_vectors: int = 15_000,
        random_state: int = 0,
        shrinkage: float | None = None,
    ) -> None:
        self.encoder = encoder
        self.exemplars = exemplars
        self.lda = lda
        self.threshold = threshold
        self.penalty = penalty
        self.svm_vectors = svm_vectors
        self.random_state = random_state
        self.shrinkage = shrinkage

    def _fit(self, vectors: np.ndarray, labels: np.ndarray, speakers: np.ndarray) -> Layer:
        if self.lda:
            cosine = CosineClassifier(self.shrinkage).fit(vectors, labels, speakers)
            self.shrinkage_ = cosine.shrinkage_
        layers: list[Layer] = [cosine.conditioner_ if self.lda else sphere(vectors)]
        for_svm, for_templates = self._divide(labels, speakers)
        self.shares_speakers_ = bool(np.isin(speakers[for_svm], speakers[for_templates]).any())
        points = layers[0](vectors[for_svm])
        if self.encoder:
            clustered = layers[0](vectors[for_templates])
            templates, spreads = fit_templates(clustered, labels[for_templates], self.exemplars, self.random_state)
            encoding = Encoding(self.encoder, templates, spreads, threshold=0.0)
            self.threshold_ = self._choose_threshold(encoding, points, labels[for_svm], speakers[for_svm])
            self.encoding_ = dataclasses.replace(encoding, threshold=self.threshold_)
            layers.append(self.encoding_)
            points = self.encoding_(points)
        return Chain([*layers, self._svm(points, labels[for_svm])])

    def _divide(self, labels: np.ndarray, speakers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Choose the rows for the SVM and for the templates: of different speakers, if there are enough for both."""
        if len(labels) >= 2 * self.svm_vectors:
            order = np.random.default_rng(self.random_state).permutation(speakers.max() + 1)
            taken = np.isin(speakers, order[np.cumsum(np.bincount(speakers)[order]) <= self.svm_vectors])
            counts = [np.bincount(labels[side], minlength=labels.max() + 1) for side in (taken, ~taken)]
            if np.min(counts) >= 2 * (self.exemplars or EXEMPLARS):
                return np.flatnonzero(taken), np.flatnonzero(~taken)[sample(labels[~taken], MAX_CLUSTERED)]
        log.debug("too few cuts to divide by speaker: the templates and the SVM share them")
        return sample(labels, self.svm_vectors), sample(labels, MAX_CLUSTERED)

    def _choose_threshold(self, encoding: Encoding, *data: np.ndarray) -> float:
        if self.threshold is not None:
            return self.threshold
        if self.encoder not in ("soft", "signed_soft"):
            return SPARSE_PENALTY if self.encoder == "sparse" else 0.0

        def fit(points: np.ndarray, labels: np.ndarray) -> list[Layer]:
            encodings = [dataclasses.replace(encoding, threshold=threshold) for threshold in THRESHOLDS]
            return [Chain([encode, self._svm(encode(points), labels, rough=True)]) for encode in encodings]

        return cross_validate(THRESHOLDS, fit, data, folds=10, limit=1500)

    def _svm(self, points: np.ndarray, labels: np.ndarray, rough: bool = False) -> Affine:
        """Fit SVMs, whose cosine kernel is linear on unit vectors. A `rough` fit ranks settings in half the time."""
        centre = points.mean(axis=0)  # liblinear penalises the intercept, which centring makes small
        spread = max(float(points.var(axis=0).sum()), 1e-12)  # some encodings hardly vary, and would be over-penalised
        solver = {"dual": True, "tol": 0.5, "random_state": 0} if rough else {"dual": False}
        svm = LinearSVC(C=1 / (self.penalty * len(points)), class_weight="balanced", **solver)
        svm.fit((points - centre) / spread**0.5, labels)
        weights = svm.coef_ / spread**0.5
        norms = np.maximum(np.linalg.norm(weights, axis=1), 1e-6)
        return one_against_rest(weights / norms[:, None], (svm.intercept_ - weights @ centre) / norms)
