# shellcheck shell=bash disable=SC2154  # run.sh sources this, and shares its variables
# Both papers' experiments, and our controls. docs/experiments.md explains them.

if [[ -n $studied ]]; then # the exemplar study on deep i-vectors, which needs the longer training cuts too
  start steps/extract_vectors.py "${jobs[@]}" --device "$device" --max-skipped "$max_skipped" --cuts "$exp/cuts/train" \
    --targets "$data/sets/targets" --gate "$gate" --conditions "3s 10s 30s" \
    "$exp/extractor/pretrained/$studied" "$audio/train" "$studies/vectors/$studied/train"
  finish
  ln -sfn "../../../vectors/$studied/test" "$studies/vectors/$studied/test"
  start local/exemplar_study.py "${jobs[@]}" --targets "$data/sets/targets" --exemplars "$exemplars" --seed "$seed" \
    "$studies/vectors/$studied" "$studies/$studied/exemplars"
  finish
  start local/summarize_experiments.py --notes "$data/sets/notes" "$studies/$studied/exemplars" "$studies/$studied"
fi

if [[ ${#ivectors[@]} -eq 0 ]]; then
  echo "This run has no --windows, so the experiments on their i-vectors are left out."
  return
fi

# within FOLDER NAME...: sets `folders` to the paths of those names.
within() {
  local name
  folders=()
  for name in "${@:2}"; do folders+=("$1/$name"); done
}

start local/exemplar_study.py "${jobs[@]}" --targets "$data/sets/targets" --exemplars "$exemplars" --seed "$seed" \
  "$exp/vectors/$reference" "$studies/exemplars"

control_options=()
if ((${#controls[@]})); then
  transform=()
  for set in train dev test; do
    within "$exp/mfcc/$set" "${window_names[@]}"
    start steps/apply_external_vad.py "${jobs[@]}" --vad "$external_vad" \
      "$data/sets/$set" "${folders[@]}" "$studies/mfcc_vad/$set"
    if ((${#other_windows[@]})); then
      within "$exp/mfcc/$set" "$reference" "${other_windows[@]}"
      start steps/paste_feats.py "${jobs[@]}" ${transform[@]+"${transform[@]}"} "${folders[@]}" "$studies/mfcc_pasted/$set"
      transform=(--transform "$studies/mfcc_pasted/train")
    fi
    finish
  done
  for stage_function in train_ubms train_extractors extract_ivectors; do
    "$stage_function" "${controls[@]}"
    finish
  done
  for row in "${controls[@]}"; do
    read -r name _ _ _ _ option <<<"$row"
    control_options+=("$option" "$studies/vectors/$name")
  done
fi

within "$exp/vectors" "${window_names[@]}"
start local/fuse_windows.py "${jobs[@]}" --targets "$data/sets/targets" --reference "$reference" \
  ${control_options[@]+"${control_options[@]}"} "${folders[@]}" "$studies/windows"
finish
start local/summarize_experiments.py --notes "$data/sets/notes" "$studies/exemplars" "$studies/windows" "$studies"
