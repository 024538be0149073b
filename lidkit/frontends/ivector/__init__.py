"""I-vectors: a mixture, a total-variability model, and the sizes that suit them."""
