"""What the papers print, to set beside what a run measures."""

# Wang et al., Table 1: EER in per cent on LRE 2007.
EXEMPLAR_EER = {
    "baseline": {"30s": 4.39, "10s": 10.89, "3s": 22.38},
    "hard": {"30s": 6.29, "10s": 11.12, "3s": 24.84},
    "cosine": {"30s": 3.88, "10s": 9.50, "3s": 21.09},
    "soft": {"30s": 3.93, "10s": 9.45, "3s": 20.95},
    "gaussian": {"30s": 3.84, "10s": 9.08, "3s": 21.13},
}
# Diez et al., Tables 1 to 3: the lowest Cavg in per cent of 1 to 5 fused windows at 30 s, on LRE 2007 and 2009.
WINDOW_CAVG = {
    "windows": [(2.93, 2.64), (2.17, 2.25), (2.04, 2.13), (1.98, 2.14), (1.95, 2.17)],
    "external_vad": [(2.55, 2.49), (1.90, 2.28), (1.78, 2.23), (1.81, 2.20), (1.78, 2.19)],
}


def exemplar_gains(encoder: str, condition: str) -> list[float]:
    """An encoder's relative gain over the cosine baseline on LRE 2007, if the paper has it."""
    if encoder not in EXEMPLAR_EER:
        return []
    return [1 - EXEMPLAR_EER[encoder][condition] / EXEMPLAR_EER["baseline"][condition]]


def window_gains(family: str, size: int, baseline_family: str) -> list[float]:
    """The relative gains of the best `size` windows over the best single one on LRE 2007 and 2009, if printed."""
    if size > len(WINDOW_CAVG.get(family, [])):
        return []
    pairs = zip(WINDOW_CAVG[family][size - 1], WINDOW_CAVG[baseline_family][0], strict=True)
    return [1 - fused / single for fused, single in pairs]
