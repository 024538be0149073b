#!/usr/bin/env bash
# shellcheck disable=SC2034,SC2154  # the scripts sourced below use some of the options, and set the lists
# Trains a spoken language recogniser, scores it, and leaves the model in exp/model.
#
#   ./run.sh                                        on a demo corpus that it synthesises
#   ./run.sh --corpus DIR                           on DIR/<language>/[<speaker>/]<file>, or a CSV or TSV manifest
#   ./run.sh --train DATA --test DATA [--dev DATA]  on Kaldi data directories
#
# The work folder remembers its options, so a later call needs only --work. It does what is out of date.
set -euo pipefail

corpus=         # a folder of audio, a manifest, or a data directory to divide by speaker
train=          # a data directory to train on
test=           # a data directory to score
dev=            # a data directory to calibrate on (default: a fifth of the training speakers)
targets=        # the languages to tell apart, such as "de en fr" (default: all)
language_map=   # a file of lines 'label, the label to use instead'
prepare=        # a script that prepares --corpus (default: local/prepare_corpus.py); its options go after --
recipe=         # the folder with cmd.sh and conf/ (default: this one)
defaults=       # a file like that of --config, whose values yield to the work folder's
work=           # the folder for data/ and exp/ (default: the recipe's)

stage=0         # the first stage to run
stop_stage=9    # the last
nj=             # jobs for each step (default: one for each core, up to 8)
cmd=            # the job runner (default: the one in cmd.sh)
device=cpu      # cpu, or cuda for a GPU
max_memory=     # the most that a job may take, such as 8G (default: this machine's memory)
max_skipped=0.05  # the share of unreadable or silent utterances that stops the run

sample_rate=auto              # in Hz; all audio is resampled to it. auto is 8000, or that of a Kaldi --mfcc-config
windows="10 15 20 25 30"      # analysis windows in ms, one i-vector system each
mfcc_config=conf/mfcc.conf    # in the recipe's folder, like the next two
vad_config=conf/vad.conf      # the energy VAD
sdc_config=conf/sdc.conf      # shifted deltas and normalisation
augment=true                  # train on altered copies of the audio as well
perturbations="speed0.9 speed1.1 noise reverb"  # those copies
num_gauss=auto                # Gaussians in each UBM; auto suits the amount of speech
ivector_dim=auto              # auto suits the number of utterances
ubm_iters=auto                # passes of full EM; auto is stepwise EM on a sample
extractor_iters=auto          # EM iterations from noise; auto starts from principal components, and needs fewer
posterior_scale=0.3           # what a frame counts for in the extractor; the papers have 1
ridge=1000                    # frames that shrink the extractor's matrix; the papers have 0
front_ends_from=              # a model whose extractors are used as they are, so that only back ends train
pretrained=                   # a Hugging Face name or folder, such as openai/whisper-base, to use in place of MFCC
pretrained_layers=auto        # its layers to use, such as 3; auto chooses by cross-validation
front_ends=                   # more front ends, each a source and a pooling, such as "mfcc:moments"
vectors=                      # NAME=FILE: your own vectors, an ark or scp keyed by utterance, as a front end; repeatable
final_backends="gaussian exemplar_gaussian"  # the back ends, on every front end, that `final` fuses
final_systems=                # or the systems themselves, such as "w20_gaussian w30_logistic"
exemplars=auto                # templates for each language; auto is up to 8
exemplars_train_on=all        # all segments together; or matched, for templates and an SVM for each duration
refit=true                    # once calibrated, back ends learn from the development speakers too
experiments=false             # also repeat both papers' experiments, and our controls
external_vad=silero           # theirs: silero, or a Kaldi vad.scp, or a segments file of the speech
seed=0                        # for the splits and for every model's start

# shellcheck source=utils/parse_options.sh
. "$(dirname "$0")/utils/parse_options.sh"
# shellcheck source=utils/stages.sh
. "$(dirname "$0")/utils/stages.sh"
root=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=utils/work_folder.sh
. "$root/utils/work_folder.sh"
# shellcheck source=local/ivectors.sh
. "$root/local/ivectors.sh"
# shellcheck source=cmd.sh
if [[ -z $cmd ]]; then . "$recipe/cmd.sh"; fi
jobs=(--cmd "$cmd" --nj "${nj:-$(default_jobs)}")
table=$exp/systems.tsv
studies=$exp/experiments

# Stage 0 runs where the data was named, so that the relative paths in it mean what they should.
if [[ -d $data_caller ]]; then cd "$data_caller"; fi
if ! $keeps_sets && begin 0 "prepare the data"; then
  sets=(--prepared "$data/corpus")
  if [[ -n $train$test ]]; then
    sets=(${train:+--train "$train"} ${test:+--test "$test"})
  elif [[ -n $corpus ]]; then
    start "${prepare:-$root/local/prepare_corpus.py}" "$@" -- "$corpus" "$data/corpus"
  else
    sets=(--prepared "$data/demo")
    cd "$recipe"
    "$root/utils/setup_env.sh" demo
    start local/prepare_demo.py "${jobs[@]}" "$@" "$data/demo"
  fi
  finish
  "$root/local/make_sets.py" "${sets[@]}" ${dev:+--dev "$dev"} --targets "$targets" --seed "$seed" \
    ${language_map:+--language-map "$language_map"} --perturbations "$($augment && echo "$perturbations")" "$data/sets"
fi
cd "$recipe"
if [[ -e $data/sets/no_refit ]]; then refit=false; fi  # dev may have the test set's speakers

if begin 1 "features, speech decisions, and cuts of 3, 10 and 30 s"; then
  for set in ${reference:+train dev test}; do
    start steps/make_mfcc.py "${jobs[@]}" --windows "$windows" --sample-rate "$sample_rate" \
      --mfcc-config "$mfcc_config" --vad-config "$vad_config" --max-skipped "$max_skipped" \
      "$data/sets/$set" "$exp/mfcc/$set"
  done
  finish
  for set in train dev test; do
    if [[ $set == test ]]; then kind=(--kind test); else kind=(--targets "$data/sets/targets"); fi
    start steps/make_cuts.py "${kind[@]}" "$data/sets/$set" ${reference:+"$exp/mfcc/$set/$reference"} "$exp/cuts/$set"
  done
  start steps/make_cuts.py --kind others --targets "$data/sets/targets" --durations 3 --max-cuts 400 \
    "$data/sets/train" ${reference:+"$exp/mfcc/train/$reference"} "$exp/cuts/others"
fi
finish
others= # a sample of the training languages that are no targets, where there are any
if [[ -f $exp/cuts/others/utt2spk ]]; then others=others; fi

if ((${#ivectors[@]})); then
  if [[ -z $front_ends_from ]] && begin 2 "universal background models"; then train_ubms "${ivectors[@]}"; fi
  if begin 3 "i-vector extractors"; then train_extractors "${ivectors[@]}"; fi
  if begin 4 "i-vectors"; then extract_ivectors "${ivectors[@]}"; fi
fi

if [[ -n $pretrained$front_ends$vectors ]] && begin 5 "other front ends"; then
  # shellcheck source=/dev/null
  . local/run_pretrained.sh
fi

if begin 6 "back ends and exemplars, calibrated on held-out speakers"; then
  for front_end in "${scored[@]}"; do
    background=$exp/vectors/$front_end/others
    if [[ -z $others || ! -d $background ]]; then background=; fi
    start local/run_backends.py --cmd "$cmd" --table "$table" --targets "$data/sets/targets" --refit "$refit" \
      ${background:+--others "$background"} \
      --exemplars "$exemplars" --exemplars-train-on "$exemplars_train_on" --seed "$seed" "$exp/vectors/$front_end" "$exp"
  done
fi

if begin 7 "fusion, and the model"; then
  start steps/train_fusion.py --cmd "$cmd" --table "$table" "$exp/cuts/dev" "$exp/fusion/final"
  finish
  start steps/apply_fusion.py --table "$table" "$exp/fusion/final" "$exp/scores/final"
  start steps/make_model.py --train "$data/sets/train" --dev "$data/sets/dev" "$exp/fusion/final" "$exp/model"
fi

if $experiments && begin 8 "the papers' experiments"; then
  # shellcheck source=/dev/null
  . local/run_experiments.sh
fi

if begin 9 "results"; then
  start steps/make_results.py "${jobs[@]}" --table "$table" --notes "$data/sets/notes" \
    ${front_ends_from:+--notes "$exp/extractor/$reference/notes"} "$exp/cuts/test" "$exp/scores" "$exp"
  start steps/find_suspects.py --cmd "$cmd" "$data/sets" "$exp"
  finish
  if ! $experiments || [[ ! -d $studies/windows ]]; then studies=; fi
  start steps/make_report.py --sets "$data/sets" ${studies:+--experiments "$studies"} "$exp/cuts/test" "$exp"
fi
finish
utils/work_folder.py finish "$work" stage="$stage" stop_stage="$stop_stage"
