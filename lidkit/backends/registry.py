"""Every back end, by its name in a system. Each is imported when it is trained: scikit-learn is slow to start."""

from typing import Any

from lidkit.backends.encoding import ENCODERS

Entry = tuple[str, dict[str, Any]]  # a LanguageClassifier, and its settings
EXEMPLAR_BACKENDS: dict[str, Entry] = {
    f"exemplar_{encoder or 'none'}": ("lidkit.backends.exemplar:ExemplarClassifier", {"encoder": encoder})
    for encoder in (*ENCODERS, None)
}
BACKENDS: dict[str, Entry] = {
    "gaussian": ("lidkit.backends.linear:GaussianClassifier", {}),
    "cosine": ("lidkit.backends.linear:CosineClassifier", {}),
    "logistic": ("lidkit.backends.linear:LogisticClassifier", {}),
    "plda": ("lidkit.backends.plda:PldaClassifier", {}),
    "mapping": ("lidkit.backends.linear:MappingClassifier", {}),
    **EXEMPLAR_BACKENDS,
}
