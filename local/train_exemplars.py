#!/usr/bin/env python3
"""Train the exemplar back end: steps/train_backend.py --type exemplar_ENCODER.

After LDA and WCCN, k-means makes a few templates for each language. A vector is encoded by its likeness to
each template, and one-versus-all SVMs score the encoding. docs/methods.md describes the encoders. The output
is a back end like any other: apply it with steps/apply_backend.py.

Example:
    local/train_exemplars.py --encoder gaussian --dev exp/vectors/w20/dev exp/vectors/w20/train \\
        exp/backends/w20_exemplar_gaussian
"""

from lidkit import script
from lidkit.backends.encoding import ENCODERS
from lidkit.recipe import backend_steps


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--encoder", choices=[*ENCODERS, "none"], default="cosine", help="none is the SVM alone")
    backend_steps.add_arguments_for_one(parser)
    args = parser.parse_args()
    spec = backend_steps.BackendSpec.of(f"exemplar_{args.encoder}", args)
    backend_steps.train({args.out: spec}, args.train, args.dev, args)


if __name__ == "__main__":
    script.run(main)
