#!/usr/bin/env python3
"""Train the exemplar back end, and calibrate it on held-out speakers.

After LDA and WCCN, k-means makes a few templates for each language. A vector is encoded by its likeness to
each template, and one-versus-all SVMs score the encoding. docs/methods.md describes the encoders. The output
is a back end like any other: apply it with steps/apply_backend.py.

Example:
    local/train_exemplars.py --encoder gaussian --dev exp/vectors/w20/dev exp/vectors/w20/train \\
        exp/backends/w20_exemplar_gaussian
"""

from lidkit import script
from lidkit.backends.encoding import ENCODERS
from lidkit.recipe import backends as backend


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--encoder", choices=[*ENCODERS, "none"], default="cosine", help="none is the SVM alone")
    parser.add_argument("--exemplars", type=script.size, default="auto", help="for each language; auto is up to 8")
    parser.add_argument("--lda", type=script.boolean, default="true", help="apply LDA and WCCN first")
    parser.add_argument("--threshold", type=float, help="of the soft encoders (default: by cross-validation)")
    parser.add_argument("--seed", type=int, default=0, help="for k-means")
    backend.add_arguments_for_one(parser)
    args = parser.parse_args()
    options = {"exemplars": args.exemplars, "lda": args.lda, "threshold": args.threshold, "random_state": args.seed}
    backend.train({args.out: backend.Plan.exemplar(args.encoder, args.train_on, **options)}, args.train, args.dev, args)


if __name__ == "__main__":
    script.run(main)
