"""The exemplar back end: k-means templates for each language, an encoding against them, and an SVM."""

import dataclasses
import logging
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.svm import LinearSVC
from sklearn.utils.validation import check_is_fitted, validate_data

from lidkit.backends.base import FLOATS, LanguageClassifier, cross_validate, one_against_rest, sample
from lidkit.backends.encoding import Encoding
from lidkit.backends.layers import Affine, Chain, Layer, sphere
from lidkit.backends.linear import CosineClassifier
from lidkit.errors import LidkitError

log = logging.getLogger(__name__)
EXEMPLARS = 8  # for each language, where the data allows
THRESHOLDS = (0.0, 0.055, 0.15, 0.3, 0.5)
SPARSE_PENALTY = 0.15
MAX_CLUSTERED = 100_000  # more vectors do not move a few centres


class ExemplarEncoder(TransformerMixin, BaseEstimator):
    """Learns `exemplars` templates for each class, and encodes vectors against them. See `encoding.ENCODERS`."""

    def __init__(
        self,
        encoder: str = "cosine",
        exemplars: int | None = None,
        threshold: float = 0.055,
        random_state: int = 0,
    ) -> None:
        self.encoder = encoder
        self.exemplars = exemplars
        self.threshold = threshold
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> "ExemplarEncoder":
        X, y = validate_data(self, X, y, dtype=FLOATS)
        classes, counts = np.unique(y, return_counts=True)
        size = self.exemplars or min(EXEMPLARS, max(counts.min() // 2, 1))
        if size > counts.min():
            raise LidkitError(
                f"{size} exemplars for each language need as many vectors of each, but there are {len(X)} in all "
                f"and {counts.min()} of the rarest language. Lower --exemplars, or add data."
            )
        templates, spreads = zip(*(self._cluster(X[y == name], size) for name in classes), strict=True)
        known = np.array(spreads) > 1e-4  # a cluster of one point has no spread, and borrows the others'
        typical = np.mean(spreads, where=known) if known.any() else 1.0
        self.encoding_ = Encoding(
            self.encoder,
            np.array(templates),
            np.where(known, spreads, typical).astype(X.dtype),
            self.threshold,
        )
        return self

    def _cluster(self, points: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Centres (size, R), and the mean distance of each one's points (size,)."""
        kmeans = KMeans(size, n_init=1, random_state=self.random_state).fit(points)
        distances = np.linalg.norm(points - kmeans.cluster_centers_[kmeans.labels_], axis=1)
        members = np.maximum(np.bincount(kmeans.labels_, minlength=size), 1)
        return kmeans.cluster_centers_, np.bincount(kmeans.labels_, distances, size) / members

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.encoding_(validate_data(self, X, dtype=FLOATS, reset=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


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
            encoder = ExemplarEncoder(self.encoder, self.exemplars, random_state=self.random_state)
            encoding = encoder.fit(layers[0](vectors[for_templates]), labels[for_templates]).encoding_
            self.threshold_ = self._choose_threshold(encoding, points, labels[for_svm], speakers[for_svm])
            self.encoding_ = dataclasses.replace(encoding, threshold=self.threshold_)
            layers.append(self.encoding_)
            points = self.encoding_(points)
        return Chain([*layers, self._svm(points, labels[for_svm])])

    def _divide(self, labels: np.ndarray, speakers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The indices for the SVM and for the templates: different speakers, if there are enough for both."""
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
        """A cosine kernel on unit vectors is a linear one. A `rough` fit ranks settings as well, in half the time."""
        centre = points.mean(axis=0)  # liblinear penalises the intercept, which centring makes small
        spread = max(float(points.var(axis=0).sum()), 1e-12)  # some encodings hardly vary, and would be over-penalised
        solver = {"dual": True, "tol": 0.5, "random_state": 0} if rough else {"dual": False}
        svm = LinearSVC(C=1 / (self.penalty * len(points)), class_weight="balanced", **solver)
        svm.fit((points - centre) / spread**0.5, labels)
        weights = svm.coef_ / spread**0.5
        norms = np.maximum(np.linalg.norm(weights, axis=1), 1e-6)
        return one_against_rest(weights / norms[:, None], (svm.intercept_ - weights @ centre) / norms)
